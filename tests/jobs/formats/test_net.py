"""Syntax that no reader knows must not hide a call, and ordinary text must not look like one."""

import pytest

# For each format: its file, a job with a slot on line 3, and the job's name.
HOSTS = {
    "github": (
        ".github/workflows/a.yml",
        "on: push\njobs:\n  go: {steps: [run: dbt seed, %s]}",
        "go",
    ),
    "github job": (
        ".github/workflows/a.yml",
        "on: push\njobs:\n  go: {steps: [run: dbt seed], x: %s}",
        "go",
    ),
    "gitlab": (".gitlab-ci.yml", "go:\n  script: [dbt seed]\n  x: %s", "go"),
    "gitlab base": (".gitlab-ci.yml", "go: {extends: .a, script: [dbt seed]}\n.a:\n  x: %s", "go"),
    "kestra": (
        "flow.yml",
        "id: a\nnamespace: n\ntasks: [{id: a, type: x.dbt.DbtCLI, commands: [dbt seed]}, %s]",
        None,
    ),
    "cloud": ("jobs.yml", "jobs:\n  go:\n    {execute_steps: [dbt seed], x: %s }", "go"),
    "circleci": (
        ".circleci/config.yml",
        "version: 2\njobs:\n  go: {steps: [run: dbt seed, %s]}",
        "go",
    ),
    "other": ("any.yml", "go:\n  command: dbt seed\n  x: %s", "go"),
}
MADE_UP = [
    "{teleport: dbt build -s tag:pii}",
    "{swarm: [{bee: {buzz: cd x && dbt --no-use-colors run}}]}",
    "{argv: [dbt, test, --select, a]}",
    "{labels: {clock.nightly.command: dbt build -s a}}",
    "{labels: [clock.nightly.command=dbt build -s a]}",
    "{warp: dataform run --tags pii}",
    "{summon: scripts/export.sh}",
    "{summon: python -m tools.export}",
    "{ping: 'https://example.com/api/v2/accounts/1/jobs/2/run/'}",
]
HARMLESS = [
    "{name: dbt run, description: dbt build -s tag:pii}",
    "{uses: actions/checkout@v4}",
    "{uses: actions/cache@v4, with: {key: dbt run, path: scripts/export.sh}}",
    "{uses: acme/slack@v1, with: {slack-message: dbt run, payload: 'dbt build -s a'}}",
    "{status: dbt run failed, headline: Starting dbt build}",
    "{prepare: pip install dbt-core dbt-duckdb}",
    "{prepare: 'true # dbt run'}",
    "{prepare: chmod +x scripts/export.sh}",
    "{summon: scripts/notify.sh}",
    "{advice: Please look at the log of scripts/export.sh}",
]


@pytest.fixture(autouse=True)
def scripts(files):
    files.write("scripts/export.sh", "dbt build -s tag:pii\n")
    files.write("scripts/notify.sh", '# after dbt run\necho "dbt run"\n')
    files.write("tools/export.py", "from tools.helper import go\n")
    files.write("tools/helper.py", 'def go():\n    subprocess.run(["dbt", "build"])\n')


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("syntax", MADE_UP)
def test_made_up_syntax_is_unread(files, host, syntax):
    file, text, name = HOSTS[host]
    files.write(file, text % syntax)
    assert files.read(name) == ["seed", "unread: 3"]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("syntax", HARMLESS)
def test_ordinary_text_is_not(files, host, syntax):
    file, text, name = HOSTS[host]
    files.write(file, text % syntax)
    assert files.read(name) == ["seed"]


def test_only_the_jobs_own_text_counts(files):
    files.write(
        ".github/workflows/a.yml",
        """
        on: push
        jobs:
          go:
            steps: [{run: dbt seed}, {if: false, teleport: dbt run}]
          other: {steps: [{teleport: dbt run}]}
        """,
    )
    assert files.read("go") == ["seed", "idle: 4"]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("run: $COMMAND", ["run -s a"]),
        ("teleport: ${{ env.COMMAND }}", ["unread: 6"]),
        ("uses: acme/runs-its-environment@v1", ["unread: 2"]),
    ],
)
def test_a_command_in_a_variable_counts_where_it_is_used(files, step, expected):
    files.write(
        ".github/workflows/a.yml",
        f"on: push\nenv: {{COMMAND: dbt run -s a}}\njobs:\n  go:\n    steps:\n      - {step}\n",
    )
    assert files.read("go") == expected


@pytest.mark.parametrize(
    ("line", "is_unread"),
    [
        ("npm run export", True),
        ("npm run all", True),
        ("npm run lint", False),
        ("npm ci", False),
        ("just export", True),
        ("just lint", False),
        ("cd tools && python export.py", True),
        ("ruff check tools/helper.py", False),
    ],
)
def test_files_that_a_line_names(files, line, is_unread):
    files.write(
        "package.json",
        '{"scripts": {"export": "dbt run", "all": "npm run export", "lint": "eslint ."}}',
    )
    files.write("justfile", "lint:\n    ruff check\n\nexport:\n    dbt run\n")
    files.write("any.yml", f"go:\n  teleport: {line}\n  command: dbt seed\n")
    assert files.read("go") == ["seed", "unread: 2"][: 1 + is_unread]


def test_the_cause_quotes_no_text(files):
    files.write("any.yml", "go: {teleport: PASSWORD=hunter2 dbt run}\n")
    assert "hunter2" not in files.calls("go")[0].cause
