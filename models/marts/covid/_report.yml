exposures:
  - name: covid_report
    label: "Report: covid"
    description: The covid section of `report/index.html`, which `headrace run` refreshes.
    type: dashboard
    url: index.html#covid
    owner: {name: Headrace}
    depends_on:
      - ref('covid_country_daily')
      - ref('covid_country_latest')
