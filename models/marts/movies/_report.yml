exposures:
  - name: movies_report
    label: "Report: movies"
    description: The movies section of `report/index.html`, which `headrace run` refreshes.
    type: dashboard
    url: index.html#movies
    owner: {name: Headrace}
    depends_on:
      - ref('movies')
      - ref('movies_by_year')
      - ref('movies_by_genre')
