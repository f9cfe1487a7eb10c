seeds:
  - name: country_codes
    description: >
      Each publisher's country codes that are not two-letter ISO 3166-1 codes. The three-letter ones
      are those of ISO 3166-1, as Debian's iso-codes package lists them.
    data_tests:
      - unique_key: {arguments: {columns: [publisher, published_code]}}
    columns:
      - {name: publisher, description: "The publisher that uses the code: `ECDC` or `OWID`."}
      - {name: published_code, description: The country's code in that publisher's files.}
      - {name: location_key, description: "The country's two-letter code in the marts. Kosovo is `XK`."}
