# The plain dbt project that the benchmark compares with. It is frozen: it does not follow models/.
name: peer
profile: peer

flags:
  send_anonymous_usage_stats: false

models:
  peer:
    +materialized: table
