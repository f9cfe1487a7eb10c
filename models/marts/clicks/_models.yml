models:
  - name: click_events
    description: One row for each page view.
    data_tests:
      - unique_key:
          arguments: {columns: [load_id, row_number], sequence: row_number}
          config: {where: is_untested_day(clicks)}
    columns:
      - &user_id
        name: user_id
        data_type: string
        description: The visitor's id.
        constraints: &required [{type: not_null}]
      - {name: event_at, data_type: timestamp, description: "When the page was viewed, in UTC.", constraints: *required}
      - {name: page_url, data_type: string, description: The page's address as sent.}
      - &page_path {name: page_path, data_type: string, description: '{{ doc("page_path") }}', constraints: *required}
      - &device {name: device, data_type: string, description: '{{ doc("device") }}', constraints: *required}
      - {name: page_host, data_type: string, description: '{{ doc("page_host") }}'}
      - {name: utm_source, data_type: string, description: '{{ doc("utm_source") }}'}
      - {name: utm_medium, data_type: string, description: '{{ doc("utm_medium") }}'}
      - {name: utm_campaign, data_type: string, description: '{{ doc("utm_campaign") }}'}
      - {name: utm_term, data_type: string, description: '{{ doc("utm_term") }}'}
      - {name: utm_content, data_type: string, description: '{{ doc("utm_content") }}'}
      - &event_date {name: event_date, data_type: date, description: "The day of the view, in UTC.", constraints: *required}
      - {name: load_id, data_type: int64, description: '{{ doc("load_id") }}', constraints: *required}
      - {name: row_number, data_type: int64, description: '{{ doc("row_number") }}', constraints: *required}

  - name: click_sessions
    description: One row for each visit. A gap of more than 30 minutes ends one.
    config:
      meta:
        cards:
          - {title: Sessions, aggregate: count, date: started_at, period: week, better: higher}
        charts:
          - {title: Sessions over time, type: line, x: started_at, aggregate: count, unit: sessions}
    data_tests:
      - unique_key:
          arguments: {columns: [user_id, ended_at]}
          config: {where: "is_untested_day(clicks, cast(ended_at as date))"}
    columns:
      - *user_id
      - {name: started_at, data_type: timestamp, description: "The time of the session's first view, in UTC.", constraints: *required}
      - {name: ended_at, data_type: timestamp, description: "The time of the session's last view, in UTC.", constraints: *required}
      - &page_views {name: page_views, data_type: int64, description: The number of page views., constraints: *required}
      - {name: entry_page, data_type: string, description: The path of the session's first page.}
      - {name: exit_page, data_type: string, description: The path of the session's last page.}
      - {name: device, data_type: string, description: The kind of device of the session's first view.}

  - name: click_pages_daily
    description: One row for each day, page and device.
    config:
      meta:
        cards:
          - {title: Page views, value: page_views, date: event_date, period: week, better: higher}
        charts:
          - {title: Page views by device, type: line, x: event_date, y: page_views, picker: device, unit: page views}
          - {title: Top pages, type: bar, x: page_path, y: page_views, top: 10, unit: page views, as_of: event_date}
          - {title: Views by device, type: bar, x: device, y: page_views, unit: page views, as_of: event_date}
        tables:
          - title: Pages by day and device
            columns: [{value: event_date, title: Day}, {value: page_path, title: Page}, device, page_views, users]
            order_by: [event_date desc, page_views desc]
            limit: 2000
            as_of: event_date
    data_tests:
      - unique_key:
          arguments: {columns: [event_date, page_path, device]}
          config: {where: is_untested_day(clicks)}
    columns:
      - *event_date
      - *page_path
      - *device
      - *page_views
      - {name: users, data_type: int64, description: Distinct visitors to the page on that day and device. They do not add up across rows.}

unit_tests:
  - name: only_a_gap_of_more_than_30_minutes_ends_a_session
    model: click_sessions
    overrides:
      macros: {is_incremental: false}
    given:
      - input: ref('int_clicks__load_days')
        rows: []
      - input: ref('click_events')
        format: csv
        rows: |
          user_id,event_at,page_path
          a,2024-01-01 23:45:00,/in
          a,2024-01-02 00:15:00,/on
          a,2024-01-02 00:20:00,/out
          a,2024-01-02 00:50:01,/again
          b,2024-01-02 00:00:00,/z
          b,2024-01-02 00:00:00,/a
    expect:
      format: csv
      rows: |
        user_id,started_at,ended_at,page_views,entry_page,exit_page
        a,2024-01-01 23:45:00,2024-01-02 00:20:00,3,/in,/out
        a,2024-01-02 00:50:01,2024-01-02 00:50:01,1,/again,/again
        b,2024-01-02 00:00:00,2024-01-02 00:00:00,2,/a,/z
