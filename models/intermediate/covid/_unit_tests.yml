unit_tests:
  - name: a_place_takes_the_given_level_or_else_its_keys_depth
    model: int_covid__places
    given:
      - input: ref('int_covid__reported_places')
        format: csv
        rows: |
          location_key,country_name,aggregation_level
          NA,Namibia,
          US_CA,,
          US_CA_SFO,,
          XB_1,,0
      - input: ref('stg_covid__locations')
        rows: [{location_key: US_CA_SFO, country_name: United States, aggregation_level: 3}]
      - input: ref('stg_covid__demographics')
        rows: [{location_key: NA, population: 2500000}]
    expect:
      format: csv
      rows: |
        location_key,country_name,aggregation_level,population
        NA,Namibia,0,2500000
        US_CA,,1,
        US_CA_SFO,United States,3,
        XB_1,,0,

  - name: rates_need_a_population_and_a_report
    model: int_covid__daily_rates
    given:
      - {input: ref('int_covid__summed_totals'), rows: []}
      - input: ref('int_covid__places')
        rows:
          - {location_key: BIG, population: 400000000}
          - {location_key: ZERO, population: 0}
          - {location_key: NONE}
      - input: ref('int_covid__daily_counts')
        format: csv
        rows: |
          location_key,record_date,new_case,total_case
          BIG,2021-01-01,-50000000,100000000
          BIG,2021-01-02,,100000000
          ZERO,2021-01-01,5,5
          NONE,2021-01-01,5,5
    expect:
      format: csv
      rows: |
        location_key,new_case_per_100k_pop,total_case_per_100k_pop
        BIG,-12500,25000
        BIG,,25000
        NONE,,
        ZERO,,

  - name: windows_count_calendar_days_not_rows
    model: int_covid__daily_counts
    overrides:
      macros: {is_incremental: false}
    given:
      - {input: ref('int_covid__load_days'), rows: []}
      - input: ref('stg_covid__epidemiology')
        format: csv
        rows: |
          location_key,record_date,new_case
          AA,2021-01-01,32
          AA,2021-01-07,64
          AA,2021-01-08,128
          AA,2021-01-14,
          AA,2021-01-15,
    expect:
      format: csv
      rows: |
        record_date,new_case_7d,days_reported_7d,new_case_14d,days_reported_14d
        2021-01-01,32,1,32,1
        2021-01-07,96,2,96,2
        2021-01-08,192,2,224,3
        2021-01-14,128,1,224,3
        2021-01-15,,0,192,2
