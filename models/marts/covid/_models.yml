models:
  - name: covid_country_daily
    description: One row for each country and day reported.
    config:
      meta:
        charts:
          - title: New cases a day
            type: line
            x: record_date
            y: new_case_per_100k_pop
            per: days_covered
            days: days_covered
            where: new_case is not null
            picker: &country coalesce(country_name, location_key)
            selected: [United States of America, United States, Germany, Japan]
            unit: cases a day per 100,000 people
            note: The average over the days that the reports cover.
            empty_reason: &no_population if(coalesce(population, 0) = 0, 'No population is loaded, so there is no rate.', null)
    data_tests:
      - unique_key: {arguments: {columns: [location_key, record_date]}}
    columns:
      - &record_date
        name: record_date
        data_type: date
        description: '{{ doc("record_date") }}'
        constraints: &required [{type: not_null}]
      - &location_key
        name: location_key
        data_type: string
        description: '{{ doc("location_key") }}'
        constraints: *required
      - &country_name {name: country_name, data_type: string, description: '{{ doc("country_name") }}'}
      - &population {name: population, data_type: int64, description: '{{ doc("population") }}'}
      - &new_case {name: new_case, data_type: int64, description: '{{ doc("new_case") }}'}
      - &new_death {name: new_death, data_type: int64, description: '{{ doc("new_death") }}'}
      - &total_case {name: total_case, data_type: int64, description: '{{ doc("total_case") }}'}
      - &total_death {name: total_death, data_type: int64, description: '{{ doc("total_death") }}'}
      - &new_case_per_100k_pop
        name: new_case_per_100k_pop
        data_type: &float float64
        description: '{{ doc("new_case_per_100k_pop") }}'
      - &new_death_per_100k_pop
        name: new_death_per_100k_pop
        data_type: *float
        description: '{{ doc("new_death_per_100k_pop") }}'
      - &total_case_per_100k_pop
        name: total_case_per_100k_pop
        data_type: *float
        description: '{{ doc("total_case_per_100k_pop") }}'
      - &total_death_per_100k_pop
        name: total_death_per_100k_pop
        data_type: *float
        description: '{{ doc("total_death_per_100k_pop") }}'
      - &new_case_7d_per_100k_pop
        name: new_case_7d_per_100k_pop
        data_type: *float
        description: '{{ doc("new_case_7d_per_100k_pop") }}'
      - &new_death_7d_per_100k_pop
        name: new_death_7d_per_100k_pop
        data_type: *float
        description: '{{ doc("new_death_7d_per_100k_pop") }}'
      - &days_reported_7d
        name: days_reported_7d
        data_type: int64
        description: '{{ doc("days_reported_7d") }}'
      - &new_case_14d_per_100k_pop
        name: new_case_14d_per_100k_pop
        data_type: *float
        description: '{{ doc("new_case_14d_per_100k_pop") }}'
      - &new_death_14d_per_100k_pop
        name: new_death_14d_per_100k_pop
        data_type: *float
        description: '{{ doc("new_death_14d_per_100k_pop") }}'
      - &days_reported_14d
        name: days_reported_14d
        data_type: int64
        description: '{{ doc("days_reported_14d") }}'
      - &days_covered {name: days_covered, data_type: int64, description: '{{ doc("days_covered") }}'}
      - &totals_summed_from
        name: totals_summed_from
        data_type: date
        description: '{{ doc("totals_summed_from") }}'

  - name: covid_region_daily
    description: >
      One row for each state, county or locality and day reported. The levels overlap, so sum one
      at a time.
    data_tests:
      - unique_key:
          arguments: {columns: [location_key, record_date], sequence: record_date}
          config: {where: "is_untested_day(covid, record_date, 0, 13)"}
    columns:
      - {name: record_date, data_type: date, description: '{{ doc("record_date") }}'}
      - {name: location_key, data_type: string, description: '{{ doc("location_key") }}'}
      - *country_name
      - {name: region_name, data_type: string, description: '{{ doc("region_name") }}'}
      - {name: aggregation_level, data_type: int64, description: '{{ doc("aggregation_level") }}'}
      - *population
      - *new_case
      - *new_death
      - *total_case
      - *total_death
      - *new_case_per_100k_pop
      - *new_death_per_100k_pop
      - *total_case_per_100k_pop
      - *total_death_per_100k_pop
      - *new_case_7d_per_100k_pop
      - *new_death_7d_per_100k_pop
      - *days_reported_7d
      - *new_case_14d_per_100k_pop
      - *new_death_14d_per_100k_pop
      - *days_reported_14d
      - *days_covered

  - name: covid_country_latest
    description: One row for each country, with the last totals it reported.
    config:
      meta:
        cards:
          - {title: Cases, value: total_case, as_of: record_date, note: The sum of each country's last total.}
          - {title: Deaths, value: total_death, as_of: death_record_date, note: The sum of each country's last total.}
          - {title: Countries and areas, aggregate: count, as_of: record_date}
        charts:
          - title: Most cases per 100,000
            type: bar
            x: *country
            y: total_case_per_100k_pop
            aggregate: max
            decimals: 1
            top: 12
            as_of: record_date
            empty_reason: *no_population
          - title: Most deaths per 100,000
            type: bar
            x: *country
            y: total_death_per_100k_pop
            aggregate: max
            decimals: 1
            top: 12
            as_of: death_record_date
            empty_reason: *no_population
        tables:
          - title: Countries
            columns:
              - {value: *country, title: Country}
              - population
              - {value: total_case, title: Cases}
              - {value: total_case_per_100k_pop, title: "Cases per 100,000", decimals: 1}
              - {value: total_case_changed_on, title: Cases last changed}
              - {value: total_death, title: Deaths}
              - {value: total_death_per_100k_pop, title: "Deaths per 100,000", decimals: 1}
            order_by: [total_case desc]
            as_of: record_date
    data_tests:
      - unique_key: {arguments: {columns: [location_key]}}
    columns:
      - *location_key
      - *country_name
      - *population
      - {name: record_date, data_type: date, description: The last day on which the country has a total of cases.}
      - *total_case
      - *total_case_per_100k_pop
      - {name: case_rank, data_type: int64, description: "The rank by total cases per 100,000 people, 1 for the most. NULL with no rate."}
      - {name: death_record_date, data_type: date, description: The last day on which the country has a total of deaths.}
      - *total_death
      - *total_death_per_100k_pop
      - {name: death_rank, data_type: int64, description: "The rank by total deaths per 100,000 people, 1 for the most. NULL with no rate."}
      - name: total_case_changed_on
        data_type: date
        description: The last day on which the total of cases changed. NULL if no loaded report shows a change.
      - name: total_death_changed_on
        data_type: date
        description: The last day on which the total of deaths changed. NULL if no loaded report shows a change.
      - *totals_summed_from

unit_tests:
  - name: latest_totals_skip_days_without_a_report
    model: covid_country_latest
    given:
      - input: ref('covid_country_daily')
        format: csv
        rows: |
          location_key,record_date,total_case,total_case_per_100k_pop,total_death
          AA,2021-01-01,20,2,1
          AA,2021-01-02,10,1,
          AA,2021-01-03,,,
          BB,2021-01-01,5,50,
          CC,2021-01-01,7,,
    expect:
      format: csv
      rows: |
        location_key,record_date,total_case,case_rank,death_record_date,total_death
        AA,2021-01-02,10,2,2021-01-01,1
        BB,2021-01-01,5,1,,
        CC,2021-01-01,7,,,

  - name: a_repeated_total_is_not_a_change
    model: covid_country_latest
    given:
      - input: ref('covid_country_daily')
        format: csv
        rows: |
          location_key,record_date,new_case,total_case,total_death
          AA,2021-01-01,5,20,1
          AA,2021-01-02,,18,1
          AA,2021-01-03,4,,2
          AA,2021-01-04,0,18,2
          BB,2021-01-01,5,9,0
          CC,2021-01-01,0,7,
    expect:
      format: csv
      rows: |
        location_key,record_date,total_case_changed_on,total_death_changed_on
        AA,2021-01-04,2021-01-02,2021-01-03
        BB,2021-01-01,2021-01-01,
        CC,2021-01-01,,

exposures:
  - name: covid_per_100k
    description: Daily counts and rates for every country.
    type: application
    owner: {name: Headrace}
    depends_on: [ref('covid_country_daily')]
    config:
      meta:
        format: csv
        file_name: covid_per_100k.csv
        order_by: [location_key, record_date]
        columns:
          - record_date
          - location_key
          - country_name
          - population
          - new_case
          - new_death
          - total_case
          - total_death
          - new_case_per_100k_pop
          - new_death_per_100k_pop
          - total_case_per_100k_pop
          - total_death_per_100k_pop
          - new_case_7d_per_100k_pop
          - new_death_7d_per_100k_pop
          - days_reported_7d
          - new_case_14d_per_100k_pop
          - new_death_14d_per_100k_pop
          - days_reported_14d
