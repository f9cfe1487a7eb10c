# To rename the project, also change the key under `models:` and `seeds:`.
name: headrace
profile: headrace
require-dbt-version: ">=1.12.0"

flags:
  send_anonymous_usage_stats: false
  # With a limit, dbt would not notice an edit to a larger seed.
  maximum_seed_size_mib: 0

on-run-start:
  - "{{ start_invocation() }}"

on-run-end:
  - "{{ end_invocation() }}"

clean-targets: [target]

models:
  headrace:
    # A model outside these directories goes to `marts`, where a view would show untested loads.
    +materialized: table
    +persist_docs:
      relation: "{{ (target.type == 'bigquery') | as_bool }}"
      columns: "{{ (target.type == 'bigquery') | as_bool }}"
    staging:
      +schema: staging
      +materialized: view
    intermediate:
      +schema: intermediate
      +materialized: view
    marts:
      +schema: marts
      +on_schema_change: fail
      +contract:
        enforced: true

seeds:
  headrace:
    +schema: staging
