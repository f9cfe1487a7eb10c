models:
  - name: base_covid__reports
    description: >
      One row for each active load, place and date, with the place's code translated by the
      `country_codes` seed. Loads overlap, so query `stg_covid__epidemiology` instead.
    data_tests:
      - unique_key:
          arguments: {columns: [load_id, location_key, record_date]}
          # The loader has checked the keys that are not translated.
          config: {where: "publisher in ('ECDC', 'OWID')"}
    columns:
      - &load_id {name: load_id, description: '{{ doc("load_id") }}'}
      - &publisher
        name: publisher
        description: "`ECDC`, `OWID` or `WHO`, by the file's columns. NULL for any other layout."
      - &location_key {name: location_key, description: '{{ doc("location_key") }}'}
      - &record_date {name: record_date, description: '{{ doc("record_date") }}'}
      - &new_case {name: new_case, description: '{{ doc("new_case") }}'}
      - &new_death {name: new_death, description: '{{ doc("new_death") }}'}
      - &total_case {name: total_case, description: "Cases to date, as reported."}
      - &total_death {name: total_death, description: "Deaths to date, as reported."}
      - &country_name {name: country_name, description: '{{ doc("country_name") }}'}
      - &level {name: aggregation_level, description: '{{ doc("aggregation_level") }}'}
      - &population {name: population, description: "People living in the place, if the report gives that."}

  - name: stg_covid__epidemiology
    description: One row for each place and date, from the latest load that has it, unless a weekly report covers the date.
    data_tests:
      - unique_key:
          name: unique_key_stg_covid__epidemiology
          arguments:
            columns: [location_key, record_date]
            sequence: record_date
            after: ref('int_covid__load_days')
          config: {where: "is_untested_day(covid, record_date, 0, 13)"}
    columns:
      - *load_id
      - *publisher
      - *location_key
      - *record_date
      - {name: days_covered, description: '{{ doc("days_covered") }}'}
      - *new_case
      - *new_death
      - *total_case
      - *total_death
      - *country_name
      - *level
      - *population

  - name: base_covid__weekly_loads
    description: One row for each active load whose new counts cover weeks.
    columns:
      - {name: load_id, description: '{{ doc("load_id") }}', data_tests: [unique]}
      - name: is_padded
        description: Whether the load has its counts on Sundays, and rows of zeros on the other days.

  - name: base_covid__padded_loads
    description: One row for each active load from Our World in Data that has all of its new counts on Sundays.
    columns:
      - {name: load_id, description: '{{ doc("load_id") }}', data_tests: [unique]}

  - name: base_covid__weekly_reports
    description: >
      One row for each place and date with a report, in an active load, whose new counts cover the
      seven days up to that date. Empty while there is only one load.
    data_tests:
      - unique_key: {arguments: {columns: [location_key, record_date]}}
    columns:
      - {name: location_key, description: '{{ doc("location_key") }}'}
      - {name: record_date, description: The last day of the week.}
      - {name: load_id, description: The latest load with a weekly report for the place and date.}
      - {name: is_current, description: Whether no later load has the same place and date.}

  - name: stg_covid__demographics
    description: One row for each place, from the latest load that has it.
    columns:
      - *load_id
      - &key {name: location_key, description: '{{ doc("location_key") }}', data_tests: [unique]}
      - {name: population, description: '{{ doc("population") }}'}

  - name: stg_covid__locations
    description: One row for each place, from the latest load that has it.
    columns:
      - *load_id
      - *key
      - *country_name
      - {name: region_name, description: '{{ doc("region_name") }}'}
      - *level

unit_tests:
  - name: a_weekly_report_excludes_other_reports_of_its_days
    model: stg_covid__epidemiology
    given:
      - input: ref('stg_ledger__loads')
        rows:
          - {load_id: 1, source: covid.epidemiology, is_standing: true}
          - {load_id: 2, source: covid.epidemiology, is_standing: true}
          - {load_id: 3, source: covid.epidemiology, is_standing: false}
      - input: ref('base_covid__weekly_reports')
        rows:
          - {load_id: 2, location_key: AA, record_date: 2021-01-10, is_current: true}
      - input: ref('base_covid__weekly_loads')
        rows: [{load_id: 2, is_padded: false}]
      - input: ref('base_covid__reports')
        format: csv
        rows: |
          load_id,location_key,record_date,new_case
          1,AA,2021-01-03,1
          1,AA,2021-01-04,2
          1,AA,2021-01-11,3
          1,BB,2021-01-05,4
          2,AA,2021-01-10,80
          3,BB,2021-01-05,999
    expect:
      format: csv
      rows: |
        location_key,record_date,new_case,days_covered
        AA,2021-01-03,1,1
        AA,2021-01-10,80,7
        AA,2021-01-11,3,1
        BB,2021-01-05,4,1
