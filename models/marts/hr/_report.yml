exposures:
  - name: hr_report
    label: "Report: hr"
    description: The hr section of `report/index.html`, which `headrace run` refreshes.
    type: dashboard
    url: index.html#hr
    owner: {name: Headrace}
    depends_on:
      - ref('hr_attrition')
