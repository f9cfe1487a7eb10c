models:
  - name: movies
    description: One row for each film.
    config:
      meta:
        cards:
          - {title: Films, aggregate: count}
          - {title: Latest year, value: year, aggregate: max, format: plain}
          - {title: Films with no year, aggregate: count, where: year is null}
        tables:
          - title: Films
            columns:
              - {value: display_title, title: Title}
              - {value: year, format: plain}
              - {value: "replace(genres, '|', ', ')", title: Genres}
            order_by: [year desc, display_title]
            limit: 10000
    columns:
      - name: movie_id
        data_type: int64
        description: The film's id.
        constraints: &required [{type: not_null}]
        data_tests: [unique]
      - {name: title, data_type: string, description: "The title without its year: `Matrix, The`."}
      - &year {name: year, data_type: int64, description: '{{ doc("year") }}'}
      - {name: genres, data_type: string, description: "Genres, separated by `|`."}
      - {name: display_title, data_type: string, description: "The title with its article in front: `The Matrix`."}

  - name: movies_by_year
    description: One row for each year, and one with a NULL year for films that give none.
    config:
      meta:
        charts:
          - {title: Films by year, type: column, x: year, y: movies_count, unit: films}
    data_tests:
      - unique_key: {arguments: {columns: [year]}}
      - adds_up_to_loaded_rows:
          name: every_film_is_counted_in_one_year
          arguments: {total: sum(movies_count), source_name: movies.movies}
    columns:
      - *year
      - &count {name: movies_count, data_type: int64, description: Number of films., constraints: *required}

  - name: movies_by_genre
    description: One row for each genre. A film counts once in each of its genres.
    config:
      meta:
        charts:
          - {title: Films by genre, type: bar, x: genre, y: movies_count, unit: films, top: 12}
    columns:
      - {name: genre, data_type: string, description: The genre., constraints: *required, data_tests: [unique]}
      - *count

unit_tests:
  - name: only_an_article_moves_to_the_front
    model: movies
    given:
      - input: ref('title_articles')
        rows: [{article: The, is_elided: false}]
      - input: ref('int_movies__titles')
        rows:
          - {title: "Letter, The (Lettera)", before_last_word: Letter, last_word: The, other_titles: " (Lettera)"}
          - {title: "Goblins, Inc.", before_last_word: Goblins, last_word: Inc.}
    expect:
      rows: [{display_title: The Letter (Lettera)}, {display_title: "Goblins, Inc."}]

  - name: a_film_counts_once_in_each_genre
    model: movies_by_genre
    given:
      - input: ref('movies')
        rows:
          - {movie_id: 1, genres: Drama| War|Drama}
          - {movie_id: 2, genres: War|}
          - {movie_id: 3}
    expect:
      rows:
        - {genre: Drama, movies_count: 1}
        - {genre: War, movies_count: 2}
        - {genre: (no genres listed), movies_count: 1}

exposures:
  - name: movies_file
    description: The catalogue, with years in their own column.
    type: application
    owner: {name: Headrace}
    depends_on: [ref('movies')]
    config:
      meta: {format: csv, file_name: movies.csv, order_by: [movie_id]}

  - name: movies_by_year_file
    description: How many films came out in each year.
    type: application
    owner: {name: Headrace}
    depends_on: [ref('movies_by_year')]
    config:
      meta: {format: csv, file_name: movies_by_year.csv, order_by: [year]}
