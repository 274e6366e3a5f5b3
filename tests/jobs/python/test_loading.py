"""What a file and its imports do as they load, and how an orchestrator's import differs."""

import pytest

from tests.jobs.python.test_dag_runs import write
from tests.jobs.python.test_prefect import NIGHTLY, deployed
from tests.jobs.python.test_scripts_in_python import HEAD

SET = 'os.environ["DBT_TARGET"] = "x"'
AS_SCRIPT = '\nif __name__ == "__main__":\n    '


def append(files, name, code):
    files.write(name, (files.root / name).read_text() + code)


@pytest.mark.parametrize(
    "helper",
    [
        SET,
        "import inner",
        f"if True:\n    {SET}",
        f"def setup():\n    {SET}\ndef start():\n    setup()\nREADY = start()",
    ],
)
def test_a_variable_that_an_import_sets_reaches_dbt(files, helper):
    files.write("inner.py", f"import os\n{SET}")
    files.write("helper.py", f"import os\n{helper}")
    files.write("job.py", f'{HEAD}import helper\ndbt("run")\nprint(helper)')

    [call] = files.jobs()[None].calls
    assert call.command.env == {"DBT_TARGET": "x"}


@pytest.mark.parametrize("plugin", ['TAGS.append("b")', "@step\ndef b(): pass"])
def test_a_module_that_is_imported_for_what_it_adds_is_loaded(files, plugin):
    files.write("settings.py", 'TAGS = ["a"]\ndef step(f):\n    TAGS.append(f.__name__)')
    files.write("plugin.py", f"from settings import TAGS, step\n{plugin}")
    files.write(
        "job.py", f'{HEAD}from settings import TAGS\nimport plugin\ndbt("run", "-s", *TAGS)'
    )

    assert files.read("__main__") == ["run -s a b"]


@pytest.mark.parametrize(
    ("module", "tag"), [("overrides", "b"), ("local_settings", "<TAG>"), ("datetime", "a")]
)
def test_importing_all_of_a_module_replaces_variables(files, module, tag):
    files.write("overrides.py", 'TAG = "b"')
    files.write("job.py", f'{HEAD}TAG = "a"\nfrom {module} import *\ndbt("run", "-s", TAG)')

    assert files.read("__main__") == [f"run -s {tag}"]


def test_a_dag_does_not_see_what_its_file_does_as_a_script(files):
    write(files, 'bash("dbt run")')
    append(files, "dags/d.py", AS_SCRIPT + SET)

    [call] = files.jobs()["d"].calls
    assert call.command.env == {}


def test_a_value_that_a_script_alone_would_have_is_not_taken_for_the_dags(files):
    write(files, 'tag = "a"')
    code = (
        AS_SCRIPT + 'tag = "dev"\nwith DAG("e", schedule="@daily"):\n    bash(f"dbt run -s {tag}")'
    )
    append(files, "dags/d.py", code)

    assert sorted(files.read("e")) == ["possible: run -s a", "possible: run -s dev"]


def test_a_deployed_flow_does_not_see_what_its_file_does_as_a_script(files):
    deployed(files, "name: prod, schedules: [{cron: 0 1 * * *}]")
    files.write("flows/jobs.py", f"{NIGHTLY}{AS_SCRIPT}{SET}\n    nightly()")

    [call] = files.jobs()["nightly"].calls
    assert call.command.env == {}


def test_the_dags_of_a_file_that_fails_as_it_loads_do_not_run(files):
    write(files, 'bash("dbt run")')
    append(files, "dags/d.py", '\nraise NotImplementedError("switched off")')

    assert files.read("d") == ["idle: run"]


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("from shared.tags import Tags, ALL\ntags = [Tags.STATS, ALL]", "run"),
        ("from shared.tags import Tags\ntags = [Tags.STAT]", "possible: run"),
        ("from shared.tags import EVERY\ntags = [EVERY]", "possible: run"),
        ("from shared.tag import Tags\ntags = [Tags.STATS]", "possible: run"),
        ('shared = {"a": 1}.keys() & {"a": 2}.keys()', "run"),
        ('bash("true")', "possible: run"),
        ('task_group(lambda one: bash("true", "inner")).expand(one=[1, 2])', "run"),
    ],
)
def test_a_dag_whose_file_seems_to_raise_an_error_may_not_run(files, code, call):
    files.write("dags/shared/__init__.py", "")
    files.write("dags/shared/tags.py", 'class Tags:\n    STATS = "stats"\nALL = "all"')
    write(files, f'bash("dbt run")\n{code}')

    assert files.inventory() == {"dags/d.py d @ @daily": [call]}


def test_airflow_keeps_only_one_of_two_dags_with_one_id(files):
    write(files, 'bash("true")')
    (files.root / "dags/d.py").rename(files.root / "dags/copy.py")
    write(files, 'bash("dbt run")')

    assert files.inventory() == {"dags/d.py d @ @daily": ["possible: run"]}
