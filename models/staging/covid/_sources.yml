sources:
  - name: covid
    description: >
      Reported cases and deaths, as Google's COVID-19 Open Data, the WHO, the ECDC and Our World in Data
      publish them.
    schema: "{{ target.schema ~ '_raw' if target.type == 'bigquery' else 'raw' }}"
    config:
      freshness:
        warn_after: {count: 30, period: day}
    tables:
      - name: epidemiology
        identifier: covid_epidemiology
        description: One row for each place and date.
        config:
          loaded_at_query: "{{ last_loaded_at(this) }}"
          meta: {mode: merge, key: [location_key, date]}
        columns:
          - name: date
            data_type: date
            description: The day reported.
            config:
              meta: {aliases: [date_reported, date_rep, last_updated_date], date_orders: {date_rep: dmy}}
          - name: location_key
            data_type: string
            description: The place's code, as the publisher writes it.
            config: {meta: {aliases: [key, country_code, geo_id, iso_code]}}
          - name: new_confirmed
            data_type: int64
            description: '{{ doc("new_case") }}'
            config: {meta: {aliases: [new_cases, cases]}}
          - name: new_deceased
            data_type: int64
            description: '{{ doc("new_death") }}'
            config: {meta: {aliases: [new_deaths, deaths]}}
          - name: cumulative_confirmed
            data_type: int64
            description: Cases to date, as reported. The ECDC's files have none.
            config:
              meta: {aliases: [total_confirmed, cumulative_cases, total_cases], optional_with: [geo_id]}
          - name: cumulative_deceased
            data_type: int64
            description: Deaths to date, as reported. The ECDC's files have none.
            config:
              meta: {aliases: [total_deceased, cumulative_deaths, total_deaths], optional_with: [geo_id]}
          - name: country_name
            data_type: string
            description: '{{ doc("country_name") }}'
            config: {meta: {aliases: [country, countries_and_territories, location], optional: true}}
          - &aggregation_level
            name: aggregation_level
            data_type: int64
            description: '{{ doc("aggregation_level") }}'
            config: {meta: {optional: true}}
          - name: who_region
            data_type: string
            description: The WHO's region. It marks the WHO's files, whose reports are weekly.
            config: {meta: {optional: true}}
          - name: geo_id
            data_type: string
            description: The ECDC's code for the place. It marks the ECDC's files.
            config: {meta: {optional: true}}
          - name: iso_code
            data_type: string
            description: Our World in Data's code for the place. It marks that publisher's files.
            config: {meta: {optional: true}}
          - name: population
            data_type: int64
            description: People living in the place, if the report gives that.
            config: {meta: {aliases: [pop_data_2020, pop_data_2019, pop_data_2018], optional: true}}
          - &load_id {name: _load_id, data_type: int64, description: '{{ doc("load_id") }}'}
          - &row_number {name: _row_number, data_type: int64, description: '{{ doc("row_number") }}'}

      - name: demographics
        identifier: covid_demographics
        description: One row for each place, with its population.
        config:
          freshness: null
          meta: {mode: merge, key: [location_key], origin_env: COVID_DEMOGRAPHICS_URL}
        columns:
          - &location_key
            name: location_key
            data_type: string
            description: '{{ doc("location_key") }}'
            config: {meta: {aliases: [key]}}
          - {name: population, data_type: int64, description: People living in the place.}
          - *load_id
          - *row_number

      - name: locations
        identifier: covid_locations
        description: One row for each place, with its names. Optional.
        config:
          freshness: null
          meta: {mode: merge, key: [location_key]}
        columns:
          - *location_key
          - name: country_name
            data_type: string
            description: '{{ doc("country_name") }}'
            config: {meta: {aliases: [country]}}
          - *aggregation_level
          - name: subregion1_name
            data_type: string
            description: State or province.
            config: {meta: {optional: true}}
          - name: subregion2_name
            data_type: string
            description: County or municipality.
            config: {meta: {optional: true}}
          - name: locality_name
            data_type: string
            description: City or other locality.
            config: {meta: {optional: true}}
          - *load_id
          - *row_number
