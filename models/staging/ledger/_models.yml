models:
  - name: stg_ledger__loads
    description: One row for each load. Only rows of an active load count.
    data_tests:
      - expression_is_true:
          name: every_row_read_is_accounted_for
          arguments:
            condition: rows_read = rows_landed + rows_rejected + rows_duplicate + rows_erased
    columns:
      - name: load_id
        description: '{{ doc("load_id") }}'
        data_tests: [unique]
      - {name: source, description: "The source, as `PIPELINE.TABLE`."}
      - {name: origin, description: Where it was read from.}
      - {name: status, description: What became of it.}
      - {name: is_standing, description: '{{ doc("is_standing") }}'}
      - {name: is_sample, description: Whether it came from `samples/`.}
      - {name: rows_read, description: Rows in the input.}
      - {name: rows_landed, description: "Rows written to the raw table, less any that were erased."}
      - {name: rows_rejected, description: Rows written to `raw.rejects`.}
      - {name: rows_duplicate, description: Rows left out as exact repeats.}
      - {name: rows_erased, description: Rows of erased subjects.}
      - {name: is_pruned, description: Whether `headrace prune` has deleted its rows.}
      - {name: is_full_sync, description: "Whether it is a sync that holds every row of the table, and not only the changes."}
      - {name: is_single_day, description: Whether all of the load's dated rows are of one day.}
      - {name: revision, description: '{{ doc("revision") }}'}
      - {name: loaded_at, description: "When it was read, in UTC."}
