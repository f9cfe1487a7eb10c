models:
  - name: int_movies__titles
    description: One row for each film, with its title taken apart.
    columns:
      - {name: movie_id, description: The film's id., data_tests: [unique]}
      - {name: title, description: The title without its year.}
      - {name: year, description: '{{ doc("year") }}'}
      - {name: genres, description: "Genres, separated by `|`."}
      - {name: before_last_word, description: "In a title that ends in a comma and one word, such as `Matrix, The`, the text before that comma."}
      - {name: last_word, description: "The word after a title's closing comma, which may be an article such as `The`."}
      - {name: other_titles, description: Any alternative titles in parentheses after a title's closing comma and word.}

unit_tests:
  - name: the_year_is_the_parenthesis_that_ends_the_title
    model: int_movies__titles
    given:
      - input: ref('stg_movies__movies')
        rows:
          - {listed_title: "2001: A Long Trip (1968)"}
          - {listed_title: Class (1984) Reunion (1999)}
          - {listed_title: Long Series (1975-1979)}
          - {listed_title: Dashed Series (2006–2007)}
          - {listed_title: Open Series (2007-)}
          - {listed_title: Runner 2049}
          - {listed_title: (1500) Days}
    expect:
      rows:
        - {title: "2001: A Long Trip", year: 1968}
        - {title: Class (1984) Reunion, year: 1999}
        - {title: Long Series, year: 1975}
        - {title: Dashed Series, year: 2006}
        - {title: Open Series, year: 2007}
        - {title: Runner 2049, year: null}
        - {title: (1500) Days, year: null}
