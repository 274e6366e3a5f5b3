"""Running without credentials, and the proof that a placeholder changed nothing."""

PROFILE = """\
    tiny:
      target: dev
      outputs:
        dev:
          type: duckdb
          path: "{{ env_var('DB_PATH') }}"
          schema: "{{ env_var('DB_SCHEMA') }}"
          threads: "{{ env_var('THREADS') | as_number }}"
    """
IS_LIVE = "{% macro is_live() %}{{ return(target.schema == 'live') }}{% endmacro %}"


def test_unset_connection_fields_get_placeholders(tiny):
    tiny.write("profiles.yml", PROFILE)
    tiny.write("models/base.sql", "{{ config(meta={'at': target.schema}) }} select 1")

    tiny.pytest().passes("placeholders for DB_PATH, DB_SCHEMA, THREADS")
    tiny.check("select: 'config.meta.at:live', expect: {empty: none}").fails("Set DB_SCHEMA")


def test_a_placeholder_that_could_select_names_its_variable(tiny):
    tiny.write("profiles.yml", PROFILE)
    tiny.write("macros/live.sql", IS_LIVE)
    tiny.write("models/live.sql", "{{ config(tags='daily', enabled=is_live()) }} select 1")

    tiny.pytest().fails("models/live.sql", "target.schema", "Set DB_SCHEMA under `env`")
    tiny.pytest(DB_SCHEMA="live").fails("+ live")


def test_a_stand_in_profile(tiny):
    (tiny.folder / "profiles.yml").unlink()
    tiny.pytest().passes("a stand-in duckdb profile")

    tiny.edit("dbt_project.yml", "[daily]", "[\"{{ 'daily' if target.name == 'prod' else 'x' }}\"]")
    tiny.pytest().fails("dbt_project.yml:6", "Set `target`")
    tiny.check("target: prod, select: 'tag:daily', expect: {includes: [mart]}").passes()
    tiny.cli("init").passes("`target` is prod")


def test_init_gives_a_target_where_the_parse_fails_for_want_of_one(tiny):
    (tiny.folder / "profiles.yml").unlink()
    tiny.write("models/base.sql", "select {{ {'prod': 1}[target.name] + 1 }}")

    tiny.pytest().fails("Set `target`")
    tiny.cli("init").passes("`target` is prod")


def test_a_jobs_unknown_values_matter_only_where_they_select(tiny):
    tiny.write("models/base.sql", "select '{{ var('day', 0) }}', '{{ env_var('TOKEN', '') }}'")
    tiny.write(
        "models/marts/gated.sql", "{{ config(enabled=var('gate', 'no') == 'yes') }} select 1"
    )
    tiny.write("job.sh", 'TOKEN=$(cat x) dbt run -s marts --threads $N --vars "{day: $DAY}"')
    tiny.check("job: {file: ../job.sh}, expect: {exactly: [mart]}").passes()

    tiny.edit("job.sh", "day:", "gate:")
    tiny.pytest().fails("models/marts/gated.sql", "Give DAY a value under `with`")
    tiny.check("job: {file: ../job.sh, with: {DAY: \"'yes'\"}}, expect: {count: 2}").passes()


def test_a_jobs_unknown_variable_does_not_take_its_default_in_selectors(tiny):
    tiny.write(
        "selectors.yml", """selectors: [{name: s, definition: "{{ env_var('S', 'base') }}"}]"""
    )
    tiny.write("job.sh", "S=$1 dbt run --selector s")

    tiny.check("job: {file: ../job.sh}, expect: {count: 1}").fails("this needs S", "under `with`")


def test_no_other_profile_passes_for_one_that_is_missing_or_misspelt(tiny):
    tiny.check("command: dbt run -s base --profiles-dir ci, expect: {count: 1}").passes("stand-in")

    tiny.edit("dbt_project.yml", "profile: tiny", "profile: tiyn")
    tiny.check("select: base, expect: {count: 1}").fails("no profile tiyn. Did you mean tiny?")


def test_a_variable_that_the_profile_needs_is_unknown_elsewhere_too(tiny):
    tiny.write("profiles.yml", PROFILE)
    tiny.write("models/base.sql", "{{ config(tags=env_var('DB_SCHEMA', 'x')) }} select 1")

    tiny.pytest().fails("models/base.sql", "Set DB_SCHEMA")


def test_dbt_does_not_repeat_a_profiles_value(tiny):
    tiny.write("profiles.yml", PROFILE.replace(" | as_number", ""))

    assert "hunter2" not in tiny.pytest(THREADS="hunter2").fails("<THREADS>").text


def test_a_graph_that_depends_on_a_full_refresh_is_refused_for_one(tiny):
    tiny.write("models/base.sql", "{{ config(tags=['daily'] if flags.FULL_REFRESH else []) }} 1")
    tiny.pytest().passes()

    for line in ("dbt run -f", "dbt run --full-refresh", "DBT_FULL_REFRESH=1 dbt run"):
        tiny.check(f"command: {line}, expect: {{count: 4}}").fails("flags.FULL_REFRESH")
