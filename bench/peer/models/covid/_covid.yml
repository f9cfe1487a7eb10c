sources:
  - name: raw
    tables: [{name: epidemiology}, {name: demographics}, {name: locations}]

models:
  - name: int_covid__places
    columns: &place_key
      - {name: location_key, data_tests: [unique, not_null]}
  - name: covid_country_latest
    columns: *place_key
