seeds:
  - name: title_articles
    description: >
      Articles that catalogues move to the end of a title. German `Die` and Italian `I` are left
      out, since they also end English titles.
    columns:
      - {name: article, description: The article., data_tests: [unique]}
      - {name: is_elided, description: Whether it joins the next word with no space.}
