sources:
  - name: ledger
    description: The loaders' own records. They hold all state; nothing on local disk is needed.
    schema: "{{ target.schema ~ '_raw' if target.type == 'bigquery' else 'raw' }}"
    tables:
      - name: ledger
        description: One row. Each commit raises its revision, so two writers cannot both succeed.
        config:
          meta:
            first_row: {format_version: 5, revision: 0}
        columns:
          - {name: format_version, data_type: int64, description: Layout of the ledger's tables.}
          - {name: revision, data_type: int64, description: Number of commits so far.}

      - name: loads
        description: One row for each file, table snapshot or batch of messages that was read.
        columns:
          - {name: load_id, data_type: int64, description: '{{ doc("load_id") }}'}
          - {name: source, data_type: string, description: "The source, as `PIPELINE.TABLE`."}
          - {name: origin, data_type: string, description: "Path or URL, without any secret."}
          - {name: member, data_type: string, description: "The file's name inside a zip archive, or the table's in a database."}
          - name: status
            data_type: string
            description: >
              `loaded` (active), `superseded`, `undone`, `retracted` (a sample), `refused` or
              `skipped`.
          - {name: message, data_type: string, description: "Why it was refused or skipped, or what was left out."}
          - {name: checksum, data_type: string, description: "SHA-256 of a file's unpacked bytes, or a digest of a table's rows."}
          - {name: size_bytes, data_type: int64, description: Size of the unpacked file.}
          - {name: signature, data_type: string, description: "Size and time, or ETag, by which a scan knows the file."}
          - {name: rules, data_type: string, description: Digest of the declaration it was read by. A refused file is read again when that changes.}
          - {name: rows_read, data_type: int64, description: Loaded plus rejected plus duplicates plus erased.}
          - {name: rows_landed, data_type: int64, description: "Rows written to the raw table, less any that were erased."}
          - {name: rows_rejected, data_type: int64, description: Rows written to `rejects`.}
          - {name: rows_duplicate, data_type: int64, description: "Redelivered messages, exact repeats of a key's row, and deduplicated rows."}
          - {name: date_order, data_type: string, description: "`dmy` or `mdy`, where the file's dates proved one."}
          - {name: is_sample, data_type: bool, description: Whether it came from `samples/`.}
          - {name: snapshot_id, data_type: int64, description: The first load of those that were loaded as one snapshot.}
          - {name: superseded_by, data_type: int64, description: The snapshot that superseded it.}
          - {name: revision, data_type: int64, description: '{{ doc("revision") }}'}
          - {name: loaded_at, data_type: timestamp, description: "When it was read, in UTC."}
          - {name: changed_at, data_type: timestamp, description: "When its status last changed, in UTC."}
          - {name: seconds, data_type: float64, description: Time spent reading it.}
          - {name: date_spellings, data_type: string, description: "The spellings that `date_order` was proved for, such as `n/n/yyyy`."}
          - {name: currencies, data_type: string, description: "JSON, with the currency of each column whose values named one."}
          - {name: value_columns, data_type: string, description: "The columns that have a value, each timestamp with its finest unit."}
          - {name: date_column, data_type: string, description: The first date or timestamp column that has a value.}
          - {name: first_date, data_type: date, description: The earliest day in `date_column`.}
          - {name: last_date, data_type: date, description: The latest day in `date_column`.}
          - {name: rows_undated, data_type: int64, description: Rows with no value in `date_column`.}
          - {name: depends_on, data_type: string, description: "The ids of the loads that hold the rows that deduplication left out, or of the sync that this one continues."}
          - {name: connector_state, data_type: string, description: "JSON, from which the source's next load resumes, such as a cursor."}
          - {name: rows_deleted, data_type: int64, description: "In `sync` mode, those of `rows_landed` that record a deleted key."}
          - {name: rows_erased, data_type: int64, description: "Rows and rejects of erased subjects, removed by `headrace erase` or left out on arrival."}
          - {name: pruned_at, data_type: timestamp, description: "When `headrace prune` deleted its rows, in UTC."}

      - name: erasures
        description: One row for each subject that was erased from a source. Each hash is keyed by `HEADRACE_ERASURE_KEY`.
        columns:
          - {name: erasure_id, data_type: string, description: Identifies the erasure.}
          - {name: source, data_type: string, description: "The source, as `PIPELINE.TABLE`."}
          - {name: column_name, data_type: string, description: The column that identifies the subject.}
          - {name: matches_case, data_type: bool, description: Whether letter case tells two subjects apart.}
          - {name: key_hash, data_type: string, description: "Hash of no text, by which a wrong key is detected."}
          - {name: value_hash, data_type: string, description: Hash of the value.}
          - {name: tokens_hash, data_type: string, description: "Hash of the value's words, by which it is found in free text."}
          - {name: token_count, data_type: int64, description: Number of words in the value.}
          - {name: is_finished, data_type: bool, description: Whether every step of the erasure has completed.}
          - {name: erased_at, data_type: timestamp, description: "When it was last run, in UTC."}

      - name: rejects
        description: Bad rows and messages, as they arrived.
        columns:
          - {name: _load_id, data_type: int64, description: '{{ doc("load_id") }}'}
          - {name: source, data_type: string, description: "The source, as `PIPELINE.TABLE`."}
          - {name: line, data_type: int64, description: Line or record number in the input.}
          - {name: reason, data_type: string, description: What is wrong with it.}
          - {name: original_text, data_type: string, description: "The row or message, with any invalid byte escaped."}
          - {name: original_bytes, data_type: bytes, description: "A message's exact bytes, or another reject's cells as JSON."}
          - {name: _message_id, data_type: string, description: A message's id.}
          - {name: _published_at, data_type: timestamp, description: "When a message was published, in UTC."}

      - name: builds
        description: One row for each pipeline each time `headrace run` builds it.
        columns:
          - {name: build_id, data_type: string, description: Identifies the build.}
          - {name: pipeline, data_type: string, description: The pipeline built.}
          - {name: status, data_type: string, description: "`passed`, `failed`, or `publishing` until its tested tables are all copied."}
          - {name: revision, data_type: int64, description: The last change to its loads that the build covers.}
          - {name: code, data_type: string, description: Digest of its models and tests.}
          - {name: logic, data_type: string, description: "Digest of its rows of `relations`, as the build left them."}
          - {name: models, data_type: int64, description: Models and seeds built.}
          - {name: tests, data_type: int64, description: Tests passed.}
          - {name: warnings, data_type: int64, description: Tests that warned.}
          - {name: message, data_type: string, description: What failed or warned.}
          - {name: started_at, data_type: timestamp, description: "When it began, in UTC."}
          - {name: seconds, data_type: float64, description: Time spent in its models and tests.}
          - {name: publication, data_type: string, description: "While it is `publishing`, JSON with what remains to be done."}

      - name: relations
        description: One row for each model, seed and snapshot, from its last build by `headrace run` or plain dbt.
        columns:
          - {name: node_id, data_type: string, description: Its unique id in dbt.}
          - {name: code, data_type: string, description: "Digest of its own code, with the macros and variables that it names. NULL if unknown."}
          - {name: logic, data_type: string, description: "Digest of that code and of everything that it read, as each was built. NULL if unknown."}
          - {name: inactive_loads, data_type: string, description: "Digest of when a load upstream of it last became inactive, as of its build."}
          - {name: is_sample, data_type: bool, description: Whether it was built from samples.}
          - {name: is_tested, data_type: bool, description: Whether its tests have passed since it was built.}

      - name: lease
        description: One row. On BigQuery, only the runner that holds it builds and delivers.
        config:
          meta:
            first_row: {holder: 0, expires_at: 0}
        columns:
          - {name: holder, data_type: int64, description: A random number that identifies the last holder.}
          - {name: expires_at, data_type: int64, description: "When it ends unless it is renewed, in Unix seconds."}

      - name: deliveries
        description: One row for each file published and each alert raised.
        columns:
          - {name: delivery_id, data_type: string, description: Identifies the delivery.}
          - {name: name, data_type: string, description: "The exposure, or `alert`. On a target that does not deliver, `@` and its name follow."}
          - {name: pipeline, data_type: string, description: The pipeline it belongs to.}
          - {name: status, data_type: string, description: "`publishing`, `emailing`, `delivered`, or `abandoned` for a later one."}
          - {name: location, data_type: string, description: Where the file is.}
          - {name: checksum, data_type: string, description: "SHA-256 of the file, or a digest of the alert's cause."}
          - {name: inputs, data_type: string, description: Digest of the build and destination it was last checked against.}
          - {name: row_count, data_type: int64, description: Rows in the file.}
          - {name: is_sample, data_type: bool, description: Whether it was made from samples.}
          - {name: email, data_type: string, description: "The whole message, so that a retry sends the same one."}
          - {name: error, data_type: string, description: Why the last attempt failed.}
          - {name: loads_through, data_type: timestamp, description: The last change to a load that it covers.}
          - {name: created_at, data_type: timestamp, description: "When it began, in UTC."}
          - {name: seconds, data_type: float64, description: Time spent writing and publishing.}
          - {name: deferred_recipients, data_type: string, description: The addresses for which the mail server has asked for a later attempt.}
