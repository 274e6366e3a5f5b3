# Both run in the user's own environment, because that is where their dbt is.
- id: pytest-selectors
  name: selectors have not drifted
  entry: pytest -q -m selectors
  language: system
  pass_filenames: false
  always_run: true

- id: pytest-selectors-lint
  name: selectors have no dead terms or traps
  entry: pytest-selectors lint
  language: system
  pass_filenames: false
  always_run: true
