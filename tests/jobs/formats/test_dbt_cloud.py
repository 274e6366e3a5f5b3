"""dbt-jobs-as-code files."""

import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.placeholder import readable


def test_targets_variables_and_schedules(files):
    files.write(
        "jobs.yml",
        """
        jobs:
          daily:
            settings: {target_name: prod}
            custom_environment_variables: [{DBT_X: y}]
            schedule: {cron: 0 2 * * *}
            triggers: {schedule: true}
            execute_steps: [dbt run -s a]
          paused:
            {schedule: {cron: 0 3 * * *}, triggers: {schedule: false}, execute_steps: [dbt seed]}
          ci:
            schedule: {cron: 0 0 1 1 *}
            triggers: {schedule: false, git_provider_webhook: true}
            compare_changes_flags: --select state:modified
            execute_steps: [dbt test]
        """,
    )
    assert files.command("daily").hosted_target == "prod"
    assert files.command("daily").env == {"DBT_X": "y"}
    assert files.command("ci").hosted_target == "default"
    assert files.read() == ["run -s a", "possible: seed", "possible: test"]
    assert files.inventory() == {
        "jobs.yml daily @ 0 2 * * *": ["run -s a"],
        "jobs.yml paused @ 0 3 * * * (off)": ["idle: seed"],
        "jobs.yml ci": ["test"],
    }


def test_jinja(files):
    files.write(
        "jobs.yml",
        """
        jobs:
          plain:
            account_id: {{ account }}
            settings: {target_name: {{ target }}}
            execute_steps:
              - dbt run -s tag:{{ tag | lower }}
          {% if stage == "prod" %}
          {% for team in teams %}
          team_{{ team }}:
            execute_steps:
              - dbt build -s {{ team }}
          {% endfor %}
          {% endif %}
        """,
    )
    assert files.read("plain") == ["run -s tag:<tag>"]
    assert files.read("plain", {"tag": "A"}) == ["run -s tag:a"]
    assert readable(files.command("plain").hosted_target) == "<target>"
    assert files.calls()[1].needs == ("stage", "teams")
    assert list(files.inventory()) == ["jobs.yml plain", "jobs.yml team_<team>"]

    values = {"stage": "prod", "teams": "[x, z]"}
    assert files.read(None, values)[1:] == ["build -s x", "build -s z"]
    assert files.command("team_z", values).at.line == 11
    assert files.read(None, values | {"stage": "dev"}) == ["run -s tag:<tag>"]


def test_invalid_jinja_is_an_error_and_is_still_listed(files):
    files.write("jobs.yml", "jobs:\n  a:\n    execute_steps: [dbt run]\n  {% if %}\n")
    with pytest.raises(SelectorsError, match=r"jobs\.yml:4: invalid Jinja"):
        files.read()
    assert files.inventory() == {"jobs.yml": ["unread: 3"]}


def test_the_freshness_setting_is_a_first_step(files):
    files.write("jobs.yml", "jobs: {a: {run_generate_sources: true, execute_steps: [dbt run]}}")
    assert files.read() == ["source freshness", "run"]
