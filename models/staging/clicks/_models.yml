models:
  - name: base_clicks__events
    description: >
      Every page view that was ever loaded. The marts need an undone load's rows to know which days to
      recompute. Query `stg_clicks__events` instead.
    data_tests: &key
      - unique_key:
          arguments: {columns: [load_id, row_number], sequence: row_number}
          config: {where: is_untested_load(clicks)}
    columns:
      - &load_id {name: load_id, description: '{{ doc("load_id") }}'}
      - &row_number {name: row_number, description: '{{ doc("row_number") }}'}
      - &user_id {name: user_id, description: The visitor's id.}
      - &event_at {name: event_at, description: "When the page was viewed, in UTC."}
      - &event_date {name: event_date, description: "The day of the view, in UTC."}
      - &page_url {name: page_url, description: The page's address as sent.}
      - &device_name {name: device_name, description: "The device as sent, or else the user-agent string, in lower case."}
      - {name: is_standing, description: '{{ doc("is_standing") }}'}
      - {name: revision, description: '{{ doc("revision") }}'}

  - name: stg_clicks__events
    description: One row for each page view that counts, with its address taken apart.
    data_tests: *key
    columns:
      - *load_id
      - *row_number
      - *user_id
      - *event_at
      - *event_date
      - *page_url
      - {name: page_host, description: '{{ doc("page_host") }}'}
      - {name: page_path, description: '{{ doc("page_path") }}'}
      - {name: utm_source, description: '{{ doc("utm_source") }}'}
      - {name: utm_medium, description: '{{ doc("utm_medium") }}'}
      - {name: utm_campaign, description: '{{ doc("utm_campaign") }}'}
      - {name: utm_term, description: '{{ doc("utm_term") }}'}
      - {name: utm_content, description: '{{ doc("utm_content") }}'}
      - *device_name

unit_tests:
  - name: addresses_are_taken_apart
    model: stg_clicks__events
    given:
      - input: ref('base_clicks__events')
        format: csv
        rows: |
          is_standing,page_url
          true,/product/3/
          true,product/3?next=http://a.example/b#top
          true,HTTPS://me@Shop.Example:8443/Cart?a=1&UTM_source=spring+mail#utm_source=no
          true,https://shop.example?not_utm_source=no
          true,shop.example/cart
          true,index.html#a?utm_source=no
          false,/undone
    expect:
      format: csv
      rows: |
        page_host,page_path,utm_source
        ,/product/3,
        ,/product/3,
        shop.example,/Cart,spring mail
        shop.example,/,
        shop.example,/cart,
        ,/index.html,
