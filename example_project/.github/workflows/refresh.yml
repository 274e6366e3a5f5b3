name: refresh

on:
  schedule:
    - cron: "0 2 * * *"
    - cron: "30 * * * *"

env:
  DBT_TARGET: prod

jobs:
  nightly:
    if: github.event.schedule == '0 2 * * *'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pip install dbt-duckdb
      - run: |
          dbt snapshot
          dbt build --selector nightly_tables

  hourly:
    if: github.event.schedule == '30 * * * *'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pip install dbt-duckdb
      - run: dbt build --selector hourly
