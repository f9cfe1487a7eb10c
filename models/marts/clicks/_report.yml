exposures:
  - name: clicks_report
    label: "Report: clicks"
    description: The clicks section of `report/index.html`, which `headrace run` refreshes.
    type: dashboard
    url: index.html#clicks
    owner: {name: Headrace}
    depends_on:
      - ref('click_sessions')
      - ref('click_pages_daily')
