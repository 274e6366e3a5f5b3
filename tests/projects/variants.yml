# Projects that differ a little from a folder here: the folder, then the edits made to it.
projects:
  sink_prev: [sink, earlier]  # each `_prev` is the baseline of the project that it is named for
  sink_legacy: [sink, legacy]  # dbt 1.9 and later
  sink_legacy_prev: [sink, earlier, legacy]
  sink_17: [sink, legacy, before_unit_tests]  # dbt 1.7 and 1.8
  sink_17_prev: [sink, earlier, legacy, before_unit_tests]
  ferry_dupkey: [ferry_default, dupkey]
  ferry_dupname: [ferry_default, dupname]
  ferry_sibling: [ferry_default, sibling]

# For each file: its whole text, null to remove it, or a mapping of old text to new.
edits:
  earlier:
    macros/money.sql:
      "{% macro scale() %}100{% endmacro %}\n": "{% macro scale() %}1000{% endmacro %}\n"
      "{% macro unused() %}1{% endmacro %}\n": "{% macro unused() %}2{% endmacro %}\n"
    models/_marts.yml:
      ? "    description: Not persisted, current wording.\n"
      : "    description: Not persisted, earlier wording.\n"
      "      - {name: label, data_type: varchar}\n": ""
      ? "      - {name: id, data_type: integer, description: Current wording.}\n"
      : "      - {name: id, data_type: integer, description: Earlier wording.}\n"
    models/marts/_exposures.yml:
      "    type: application\n": "    type: notebook\n"
    models/marts/_unit.yml:
      "        rows: [{id: 1, amount: 2}]\n": "        rows: [{id: 1, amount: 3}]\n"
    models/marts/finance/ledger.sql: "select distinct id from {{ ref('revenue') }}\n"
    models/odd/_odd.yml:
      ? "    description: Persisted, current wording.\n"
      : "    description: Persisted, earlier wording.\n"
      "    config: {materialized: table}\n": "    config: {materialized: view}\n"
      "    config: {tags: [tag_now]}\n": "    config: {tags: [tag_before]}\n"
    models/odd/brand_new.sql: null
    models/odd/crlf.sql: "select\n  1 as id\n"
    models/odd/padded.sql: "select 1 as id\n"
    models/odd/renamed.sql: "{{ config(alias='renamed_before') }}\nselect 1 as id\n"
    models/odd/since_removed.sql: "select 1 as id\n"
    models/semantic/_semantic.yml:
      "    label: Double\n": "    label: Twice\n"
    models/staging/_sources.yml:
      ? "      - name: unused\n        identifier: raw_customers\n"
      : "      - name: unused\n        identifier: raw_orders\n"
    seeds/countries.csv: |
      id,code
      1,NL
      2,PT
    seeds/raw/raw_customers.csv:
      "2,Bo,2020-01-01 00:00:00\n": "2,Bo,2020-01-01 00:00:00\n\n"
  legacy:
    models/_marts.yml:
      ? "              arguments:\n                to: ref('customers')\n                field: id\n"
      : "              to: ref('customers')\n              field: id\n"
      ? "              arguments:\n                to: ref('stg_customers')\n                field: id\n"
      : "              to: ref('stg_customers')\n              field: id\n"
      ? "              arguments:\n                to: source('crm', 'leads')\n                field: id\n"
      : "              to: source('crm', 'leads')\n              field: id\n"
      ? "              arguments:\n                values: [ADA, BO, a_long_value_to_force_a_shortened_name, another_long_value]\n"
      : "              values: [ADA, BO, a_long_value_to_force_a_shortened_name, another_long_value]\n"
    models/marts/_exposures.yml:
      "    owner: {name: Board}\n": "    owner: {name: Board}\n    tags: [exp_top]\n"
    models/semantic/_semantic.yml:
      "    config: {tags: [sq_cfg]}\n    tags: [sq_top]\n": ""
    models/staging/_sources.yml:
      "    config: {tags: [src_shop]}\n": "    tags: [src_top]\n"
      ? "        identifier: raw_orders\n        config:\n          loaded_at_field: loaded_at\n          freshness:\n            warn_after: {count: 1, period: day}\n"
      : "        identifier: raw_orders\n        tags: [tbl_top]\n        loaded_at_field: loaded_at\n        freshness:\n          warn_after: {count: 1, period: day}\n"
      ? "          warn_after: {count: 1, period: day}\n        columns:\n          - name: id\n"
      : "          warn_after: {count: 1, period: day}\n        columns:\n          - name: id\n            tags: [src_col]\n"
      ? "        config:\n          loaded_at_field: loaded_at\n          freshness:\n            warn_after: {count: 1, period: day}\n"
      : "        loaded_at_field: loaded_at\n        freshness:\n          warn_after: {count: 1, period: day}\n"
    models/staging/shop/_shop.yml:
      ? "      tags: [from_yml]\n    columns:\n      - name: id\n"
      : "      tags: [from_yml]\n    columns:\n      - name: id\n        tags: [col_top]\n"
      ? "              arguments:\n                to: ref('stg_customers')\n                field: id\n"
      : "              to: ref('stg_customers')\n              field: id\n"
  before_unit_tests:
    dbt_project.yml:
      "data_tests:": "tests:"
    local_packages/toolbox/models/staging/_toolbox.yml:
      "data_tests:": "tests:"
    models/_marts.yml:
      "data_tests:": "tests:"
    models/marts/_unit.yml: null
    models/metricflow_time_spine.sql: "select date '2020-01-01' as date_day\n"
    models/odd/_odd.yml:
      "data_tests:": "tests:"
    models/semantic/_semantic.yml:
      ? "models:\n  - name: time_spine\n    time_spine:\n      standard_granularity_column: date_day\n    columns:\n      - name: date_day\n        granularity: day\n"
      : ""
    models/staging/_sources.yml:
      "data_tests:": "tests:"
    models/staging/shop/_shop.yml:
      "data_tests:": "tests:"
    models/time_spine.sql: null
    seeds/_seeds.yml:
      "data_tests:": "tests:"
    snapshots/orders_snap.yml: null
  dupkey:
    selectors.yml: |
      selectors:
        - name: missing_dash
          definition:
            union:
              - method: tag
                value: core
                method: tag
                value: wip
  dupname:
    selectors.yml: |
      selectors:
        - name: daily
          definition: "tag:core"
        - name: daily
          definition: "tag:wip"
  sibling:
    selectors.yml: |
      selectors:
        - name: sibling_exclude
          definition:
            union: ["fqn:*"]
            exclude: ["tag:backup"]
