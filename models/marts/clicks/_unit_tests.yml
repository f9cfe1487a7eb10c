unit_tests:
  - name: a_name_decides_before_the_lowest_priority_pattern
    model: click_events
    overrides:
      macros: {is_incremental: false}
    given:
      - {input: ref('int_clicks__load_days'), rows: [{load_id: 1}]}
      - {input: ref('device_names'), rows: [{device_name: robot phone, device: mobile}]}
      - input: ref('user_agent_patterns')
        rows:
          - {pattern: "%phone%", device: mobile, priority: 2}
          - {pattern: "%bot%", device: bot, priority: 1}
      - input: ref('base_clicks__events')
        format: csv
        rows: |
          is_standing,device_name
          true,robot phone
          true,iphone googlebot
          true,iphone safari
          true,iphone safari
          true,fridge
      - input: ref('stg_clicks__events')
        format: csv
        rows: |
          load_id,row_number,device_name
          1,1,robot phone
          1,2,iphone googlebot
          1,3,iphone safari
          1,4,iphone safari
          1,5,fridge
          1,6,
    expect:
      format: csv
      rows: |
        row_number,device
        1,mobile
        2,bot
        3,mobile
        4,mobile
        5,other
        6,unknown
