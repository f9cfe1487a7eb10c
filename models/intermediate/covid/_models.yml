models:
  - name: int_covid__reported_places
    description: One row for each place with a report, and what the active loads last said about it.
    columns:
      - {name: location_key, description: '{{ doc("location_key") }}', data_tests: [unique]}
      - {name: country_name, description: '{{ doc("country_name") }}'}
      - {name: aggregation_level, description: The level that the reports give.}
      - {name: population, description: The population that the reports give.}
      - {name: load_id, description: The latest load with a report for the place.}

  - name: int_covid__places
    description: One row for each place with a report.
    columns:
      - {name: location_key, description: '{{ doc("location_key") }}', data_tests: [unique, not_null]}
      - &country_name {name: country_name, description: '{{ doc("country_name") }}'}
      - &region_name {name: region_name, description: '{{ doc("region_name") }}'}
      - name: aggregation_level
        description: '{{ doc("aggregation_level") }}'
        data_tests:
          - accepted_values: {arguments: {values: [0, 1, 2, 3], quote: false}}
      - {name: population, description: '{{ doc("population") }}'}
    data_tests:
      - expression_is_true:
          name: covid_places_have_a_population
          arguments: {condition: population > 0}
          config: {severity: warn}

  - name: int_covid__load_days
    description: One row for each day whose reports a load affects, each time that the load's status changed.
    data_tests:
      - unique_key:
          arguments: {columns: [load_id, revision, event_date]}
    columns:
      - {name: load_id, description: '{{ doc("load_id") }}'}
      - {name: revision, description: '{{ doc("revision") }}'}
      - {name: event_date, description: '{{ doc("record_date") }}'}

  - name: int_covid__daily_counts
    description: One row for each place and day, at every level, with the sums of its last 7 and 14 days.
    data_tests:
      - unique_key:
          arguments: {columns: [location_key, record_date], sequence: record_date}
          config: {where: "is_untested_day(covid, record_date, 0, 13)"}
    columns:
      - {name: record_date, description: '{{ doc("record_date") }}'}
      - {name: location_key, description: '{{ doc("location_key") }}'}
      - {name: new_case, description: '{{ doc("new_case") }}'}
      - {name: new_death, description: '{{ doc("new_death") }}'}
      - {name: total_case, description: "Cases to date, as reported."}
      - {name: total_death, description: "Deaths to date, as reported."}
      - {name: days_covered, description: '{{ doc("days_covered") }}'}
      - {name: new_case_7d, description: New cases in the 7 days up to this one.}
      - {name: new_death_7d, description: New deaths in the 7 days up to this one.}
      - {name: days_reported_7d, description: '{{ doc("days_reported_7d") }}'}
      - {name: new_case_14d, description: New cases in the 14 days up to this one.}
      - {name: new_death_14d, description: New deaths in the 14 days up to this one.}
      - {name: days_reported_14d, description: '{{ doc("days_reported_14d") }}'}

  - name: int_covid__daily_rates
    description: One row for each place and day, at every level. Sum one level at a time.
    data_tests:
      - unique_key:
          arguments: {columns: [location_key, record_date], sequence: record_date}
          config: {where: "is_untested_day(covid, record_date, 0, 13)"}
    columns:
      - {name: record_date, description: '{{ doc("record_date") }}'}
      - {name: location_key, description: '{{ doc("location_key") }}'}
      - *country_name
      - *region_name
      - {name: aggregation_level, description: '{{ doc("aggregation_level") }}'}
      - {name: population, description: '{{ doc("population") }}'}
      - {name: new_case, description: '{{ doc("new_case") }}'}
      - {name: new_death, description: '{{ doc("new_death") }}'}
      - {name: total_case, description: '{{ doc("total_case") }}'}
      - {name: total_death, description: '{{ doc("total_death") }}'}
      - {name: new_case_per_100k_pop, description: '{{ doc("new_case_per_100k_pop") }}'}
      - {name: new_death_per_100k_pop, description: '{{ doc("new_death_per_100k_pop") }}'}
      - {name: total_case_per_100k_pop, description: '{{ doc("total_case_per_100k_pop") }}'}
      - {name: total_death_per_100k_pop, description: '{{ doc("total_death_per_100k_pop") }}'}
      - {name: new_case_7d_per_100k_pop, description: '{{ doc("new_case_7d_per_100k_pop") }}'}
      - {name: new_death_7d_per_100k_pop, description: '{{ doc("new_death_7d_per_100k_pop") }}'}
      - {name: days_reported_7d, description: '{{ doc("days_reported_7d") }}'}
      - {name: new_case_14d_per_100k_pop, description: '{{ doc("new_case_14d_per_100k_pop") }}'}
      - {name: new_death_14d_per_100k_pop, description: '{{ doc("new_death_14d_per_100k_pop") }}'}
      - {name: days_reported_14d, description: '{{ doc("days_reported_14d") }}'}
      - {name: days_covered, description: '{{ doc("days_covered") }}'}
      - {name: totals_summed_from, description: '{{ doc("totals_summed_from") }}'}

  - name: int_covid__summed_totals
    description: >
      One row for each place and day from the ECDC, with running sums of the new counts. They are NULL
      after a gap between two files, and after a row from another publisher.
    data_tests:
      - unique_key: {arguments: {columns: [location_key, record_date]}}
      - expression_is_true:
          name: covid_ecdc_rows_have_totals
          arguments: {condition: totals_summed_from is not null}
          config: {severity: warn}
      - expression_is_true:
          name: covid_summed_totals_skip_no_day
          arguments: {condition: "coalesce(missing_day_count, 0) = 0"}
          config: {severity: warn}
    columns:
      - {name: location_key, description: '{{ doc("location_key") }}'}
      - {name: record_date, description: '{{ doc("record_date") }}'}
      - {name: total_case, description: The sum of the place's new cases up to this day.}
      - {name: total_death, description: The sum of the place's new deaths up to this day.}
      - {name: totals_summed_from, description: The first day that the sums of cases and deaths include.}
      - {name: missing_day_count, description: Days since `totals_summed_from` that have no count of cases.}
