sources:
  - name: clicks
    description: Page views from a website, as Pub/Sub messages or files.
    schema: "{{ target.schema ~ '_raw' if target.type == 'bigquery' else 'raw' }}"
    config:
      freshness:
        warn_after: {count: 6, period: hour}
    tables:
      - name: events
        identifier: clicks_events
        description: One row for each page view. They may arrive late and in any order.
        config:
          loaded_at_query: "{{ last_loaded_at(this) }}"
          meta: {mode: append, messages: true, origin_env: CLICKS_SUBSCRIPTION}
        columns:
          - name: user_id
            data_type: string
            description: The visitor's id.
            config: {meta: {not_null: true}}
          - name: page_url
            data_type: string
            description: The page's address, absolute or relative.
            config: {meta: {aliases: [context.page.url], not_null: true}}
          - name: timestamp
            data_type: timestamp
            description: When the page was viewed, sent as an epoch time or ISO 8601.
            config: {meta: {not_null: true}}
          - name: device
            data_type: string
            description: The kind of device, or a user-agent string.
            config: {meta: {aliases: [context.device.type], optional_with: [user_agent]}}
          - name: user_agent
            data_type: string
            description: The browser's user-agent string. It is used where `device` is empty.
            config: {meta: {aliases: [context.user_agent, http_user_agent], optional: true}}
          - {name: _load_id, data_type: int64, description: '{{ doc("load_id") }}'}
          - {name: _row_number, data_type: int64, description: '{{ doc("row_number") }}'}
          - {name: _message_id, data_type: string, description: A message's id. NULL for a file's row.}
          - {name: _published_at, data_type: timestamp, description: "When the message was published, in UTC."}
          - {name: _payload, data_type: string, description: "The whole message, as it cannot be read again."}
