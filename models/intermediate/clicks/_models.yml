models:
  - name: int_clicks__load_days
    description: >
      The days that each load touches, whether or not it is still active. The click marts read it to
      find what changed since they were built.
    data_tests:
      - unique_key: {arguments: {columns: [load_id, event_date]}}
      - adds_up_to_loaded_rows:
          name: every_click_is_counted_on_one_day
          arguments:
            total: sum(case when is_standing then page_views end)
            source_name: clicks.events
    columns:
      - {name: load_id, description: '{{ doc("load_id") }}'}
      - {name: event_date, description: "The day of the views, in UTC."}
      - {name: is_standing, description: '{{ doc("is_standing") }}'}
      - {name: revision, description: '{{ doc("revision") }}'}
      - {name: page_views, description: The load's page views on `event_date`.}
