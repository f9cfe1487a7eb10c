peer:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: warehouse.duckdb
      schema: marts
      # Headrace's own settings.
      threads: 2
      config_options:
        storage_compatibility_version: v1.4.0
        preserve_insertion_order: false
        disabled_optimizers: common_subplan
        memory_limit: 3GB
