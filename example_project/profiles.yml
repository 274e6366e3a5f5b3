library:
  target: dev
  outputs:
    dev: {type: duckdb, path: library.duckdb, schema: dev}
    prod: {type: duckdb, path: library.duckdb, schema: prod}
