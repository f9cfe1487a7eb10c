# The one connection setting, for dbt and the loaders alike. .env.example explains each variable.
headrace:
  target: "{{ env_var('DBT_TARGET', '') or 'duckdb' }}"
  outputs:
    duckdb: &duckdb
      type: duckdb
      path: "{{ env_var('HEADRACE_DATA', '') or 'data' }}/warehouse.duckdb"
      threads: 2
      config_options:
        # The oldest file format that is as quick as the newest, so that 1.4 clients open it.
        storage_compatibility_version: v1.4.0
        preserve_insertion_order: false
        # A view that is read twice is quicker to scan twice than to copy into memory.
        disabled_optimizers: common_subplan
        # Past this, a query spills to disk.
        memory_limit: "{{ env_var('HEADRACE_DUCKDB_MEMORY', '') or '3GB' }}"

    # A second warehouse, for trying changes. It delivers only to outbox/dev/.
    dev:
      <<: *duckdb
      path: "{{ env_var('HEADRACE_DATA', '') or 'data' }}/dev.duckdb"

    bigquery:
      type: bigquery
      method: >-
        {{ 'oauth-secrets' if env_var('DBT_ENV_SECRET_BIGQUERY_TOKEN', '')
        else 'service-account' if env_var('BIGQUERY_KEYFILE', '') else 'oauth' }}
      keyfile: "{{ env_var('BIGQUERY_KEYFILE', '') }}"
      token: "{{ env_var('DBT_ENV_SECRET_BIGQUERY_TOKEN', '') }}"
      project: "{{ env_var('BIGQUERY_PROJECT') }}"
      dataset: "{{ env_var('BIGQUERY_DATASET', '') or 'headrace' }}"
      location: "{{ env_var('BIGQUERY_LOCATION', '') or 'US' }}"
      api_endpoint: "{{ env_var('BIGQUERY_API_ENDPOINT', '') }}"
      maximum_bytes_billed: "{{ (env_var('BIGQUERY_MAX_BYTES_BILLED', '') or 200000000000) | as_number }}"
      threads: 4
