name: library
profile: library

flags:
  send_anonymous_usage_stats: false

models:
  library:
    staging:
      +materialized: view
    facts:
      +materialized: table
      +tags: [team_circulation]
    reports:
      +materialized: table
      +tags: [nightly]
      finance:
        +tags: [team_finance]
      circulation:
        +tags: [team_circulation]
