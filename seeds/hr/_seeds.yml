seeds:
  - name: salary_bands
    description: The salary bands, in order.
    config:
      column_types: {salary_rank: int64}
    columns:
      - {name: salary, description: The band., data_tests: [unique]}
      - {name: salary_rank, description: 1 for the lowest.}
