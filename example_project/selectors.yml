selectors:
  - name: nightly_tables
    definition:
      intersection:
        - tag:nightly
        - config.materialized:table

  - name: hourly
    definition:
      method: tag
      value: hourly

  - name: finance
    description: The finance reports and all that they read, but no personal data.
    definition:
      union:
        - +tag:team_finance
        - exclude: [tag:pii]

  - name: changed
    description: What a pull request has to build.
    definition: state:modified+
