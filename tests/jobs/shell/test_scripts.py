"""Scripts in a repository: the files that they read, write and run."""

from pathlib import Path

import pytest

from pytest_selectors.errors import Location
from pytest_selectors.jobs import scripts
from pytest_selectors.jobs.choose import classify
from pytest_selectors.jobs.context import JobContext, Reading
from pytest_selectors.jobs.read import read_job
from pytest_selectors.model.placeholder import readable
from tests.jobs.shell.summary import summary, write

FILES = {
    ".git/HEAD": "",
    "dbt_project.yml": "name: shop\n",
    "models/a.sql": "",
    "models/b.sql": "",
    "sales/keep": "",
    "prod.env": "# production\nDBT_TARGET=prod\n",
    ".lint": "templater = dbt\n",
    "picks.txt": "a\nb\n",
    "ci/prod.yml": "p: {target: prod}\n",
    "ci/template.yml": "p: {target: $T}\n",
    "ci/profiles.yml": "p: {target: ci}\n",
    "bin/go.sh": """\
#!/bin/bash
cd "$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/../sales"
source ../bin/settings
case "$1" in
  hourly) dbt build -s "$HOURLY" ;;
  *) dbt build -s all ;;
esac
""",
    "bin/settings": "HOURLY=tag:hourly\n",
    "bin/dbt": '#!/bin/sh\nexec /usr/bin/dbt "$@" --exclude slow\n',
    "steps/1.sh": "dbt seed\n",
    "steps/2.sh": "dbt test\n",
    "notify.py": "print('all done')\n",
    "pipeline/export.py": "from pipeline import helpers\n",
    "pipeline/helpers.py": "import subprocess\nsubprocess.run(['dbt', 'build'])\n",
    "package.json": '{"scripts": {"prego": "dbt seed", "go": "dbt run", "lint": "eslint ."}}',
    "justfile": "go:\n    @dbt run -s just\n\npick tag:\n    dbt run -s {{tag}}\n",
    "Taskfile.yml": "version: 3\ntasks: {go: {cmds: [dbt run -s task]}}\n",
    "compose.yml": """\
services:
  app: {env_file: prod.env, entrypoint: [dbt], command: "run -s ${TAG:-daily}"}
  nested: {command: "dbt run -s ${A:-${B:-b}}"}
  other: {command: "dbt run -s ${A:+a}"}
  plain: {environment: {DBT_TARGET: prod}}
""",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("repo")
    write(root, FILES)
    return root


def read(root, text, values=None, env=None):
    write(root, {"job.sh": text + "\n"})
    return read_job(root / "job.sh", None, values or {}, env or {}).calls


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bin/go.sh hourly", "build -s tag:hourly; build -s all (idle)"),
        ("for step in steps/*.sh; do bash $step; done", "seed; test"),
        ("timeout 5 ./steps/1.sh; cat steps/2.sh | bash", "seed; test"),
        ("cd $(dirname $0); trap 'cd models; dbt test -s *' EXIT", "test -s a.sql b.sql"),
        ("trap ./steps/2.sh EXIT", "test"),
        ("flock lock ./steps/1.sh", "seed"),
        ("retry 3 ./steps/1.sh", "unread"),
        ("ssh host ./elsewhere.sh", "unread"),
        ("find steps -name '*.sh' -exec bash {} \\;", "unread"),
        ("ls steps/*.sh | xargs -n1 bash", "unread"),
        ("sed -i s/seed/run/ steps/1.sh; steps/1.sh", "unread"),
        ("chmod +x steps/1.sh; python notify.py; dbt run", "run"),
        ("bin/dbt run", "run --exclude slow"),
        ("PATH=bin:$PATH; dbt run", "run --exclude slow"),
        ("dbt run -s models/* 'models/*' tag:*", "run -s models/a.sql models/b.sql models/* tag:*"),
        ("cd /app; dbt run -s models/*", "run -s <models/*>"),
        ("dbt run -s $(cat picks.txt) $(< picks.txt)", "run -s a b a b"),
        ("python3 -m pipeline.export", "build?"),
        ("cd pipeline; uv run helpers.py", "build"),
        ("cd pipeline; python -c 'from helpers import go'", "unread"),
        ("rsync -a /srv/more/ models/; dbt run", "unread; run?"),
        ("aws s3 sync s3://b/models models --exclude x; dbt run", "unread; run?"),
        ("tar xzf more.tgz -C models; dbt run", "unread; run?"),
        ("git rm models/a.sql; dbt run", "unread; run?"),
        ("find models -name 'a*' | xargs -r rm; dbt run", "unread; run?"),
        ("patch -p1 < fix.diff; dbt run", "unread"),
        ("aws s3 sync s3://b/state .; tar czf all.tgz -C models .; uv sync; dbt run", "run"),
        ("gunicorn pipeline.export:app", "unread"),
        ("npm run lint; npm run go -- -s a", "seed; run -s a"),
        ("just go; task go", "run -s just; run -s task"),
        ("just pick a", "unread"),
        ("docker compose run app", "run -s daily"),
        ("source .env; dbt run", "run [.env]"),
        ("export $(grep -v '^#' .env | xargs); dbt run", "run [.env]"),
        ("env $(cat secrets | xargs) dbt run", "run [secrets]"),
        ("uv run --env-file x.env dbt run; dbt test", "run [x.env]; test"),
        ("if [ -f .env ]; then . ./.env; fi; dbt run", "run [.env]"),
        ("source lib.sh; dbt run", "unread; run [lib.sh]"),
        ("/bin/sleep 1; lint --config .lint; dbt run", "run"),
        ("python - <<E\nprint('aborting dbt run')\nE\ndbt run", "run"),
        ("docker compose run nested; docker compose run other", "run -s b; run -s <${A...705>"),
        ("lint models/a.sql dbt_project.yml; rm -rf target; dbt run", "run"),
        ("if c; then lint models/a.sql; mkdir models/new; fi; dbt run", "run"),
        ("docker-compose -f compose.yml pull; docker-compose run app", "run -s daily"),
        ("sed -i s/a/b/ dbt_project.yml; dbt run", "unread; run?"),
        ("dbt seed; rm models/a.sql; dbt run", "seed; unread; run?"),
    ],
)
def test_reads(root, text, expected):
    assert summary(read(root, text)) == expected


@pytest.mark.parametrize(
    "start",
    [
        "set -a; source prod.env;",
        "export $(grep -v '^#' prod.env | xargs);",
        "source prod.env; export $(cut -d= -f1 prod.env | grep -v '^#');",
        "set -a; source <(sed '/^#/d' prod.env);",
        "env $(grep -v '^#' prod.env)",
        "dotenv -f prod.env run",
        "uv run --env-file prod.env",
        "docker run --env-file prod.env acme/image",
        "docker compose run plain",
        "cp prod.env .env; dotenv run --",
        "set -a; . ./given.env;",
    ],
)
def test_reads_files_of_variables(root, start):
    [call] = read(root, f"{start} dbt run", {"given.env": "DBT_TARGET=prod"})
    assert (call.command.env["DBT_TARGET"], call.needs) == ("prod", ())


@pytest.mark.parametrize(
    ("text", "profiles"),
    [
        ("dbt run", None),
        ("cp ci/prod.yml profiles.yml; dbt run", "p: {target: prod}\n"),
        ("mkdir -p ~/.dbt; cp ci/profiles.yml $HOME/.dbt; dbt run", "p: {target: ci}\n"),
        ("cat > ~/.dbt/profiles.yml <<E\np: $SECRET\nE\ndbt run", "p: <SECRET>\n"),
        ("T=x envsubst < ci/template.yml > profiles.yml; dbt run", "p: {target: x}\n"),
        ("fetch > profiles.yml; dbt run", "<profiles.yml>"),
        ("aws s3 cp s3://b/profiles.yml .; dbt run", "<profiles.yml>"),
        ("sed -i s/ci/prod/ ci/profiles.yml; dbt run --profiles-dir ci", "<profiles.yml>"),
        ("cp ci/prod.yml ~/.dbt/profiles.yml; dbt run --profiles-dir ci", None),
        ("if c; then cp ci/prod.yml profiles.yml; fi; dbt run", "<profiles.yml>"),
    ],
)
def test_takes_the_profile_that_the_job_writes(root, text, profiles):
    [call] = classify(read(root, text))
    assert (call.command.profiles and readable(call.command.profiles)) == profiles


def test_arguments_come_from_with(root):
    assert summary(read_job(root / "bin/go.sh").calls) == "build -s tag:hourly?; build -s all?"
    call = classify(read_job(root / "bin/go.sh", None, {"1": "hourly"}).calls)[0]
    assert (call.at.line, call.command.folder, call.conditions) == (5, root / "sales", frozenset())


def test_the_checks_variables_are_weaker_than_the_jobs(root):
    text = "B=own; C=$(date); dbt run -s ${A:-default} $B $C"
    calls = read(root, text, env={"A": "a", "B": "b", "C": "c"})
    assert summary(calls) == "run -s a own <C>"
    assert calls[0].command.env["B"] == "own"


def test_a_relative_folder_starts_at_the_root(root):
    write(root, {"bin/nightly.sh": "cd sales\ndbt run\n"})
    [call] = read_job(root / "bin/nightly.sh").calls
    assert call.command.folder == root / "sales"


@pytest.mark.parametrize(
    ("text", "env", "needs"),
    [
        ('echo "A=1" >> $GITHUB_ENV', {"A": "1"}, ()),
        ('cat prod.env >> "$GITHUB_ENV"', {"DBT_TARGET": "prod"}, ()),
        ('echo A=1 | tee -a "$GITHUB_ENV"', {"A": "1"}, ()),
        (
            '{ echo "A<<E"; echo x; echo E; echo B=$(date); } >> $GITHUB_ENV',
            {"A": "x", "B": "<B>"},
            (),
        ),
        (
            "echo 'A<<E' >> $GITHUB_ENV; date >> $GITHUB_ENV; echo E >> $GITHUB_ENV",
            {"A": "<A>"},
            (),
        ),
        ("if c; then echo A=1 >> $GITHUB_ENV; fi", {"A": "<A>"}, ()),
        ("cat absent.env >> $GITHUB_ENV", {}, ("absent.env",)),
        ("fetch >> $GITHUB_ENV", {}, ("GITHUB_ENV",)),
        ("for s in $(fetch); do echo $s >> $GITHUB_ENV; done", {}, ("GITHUB_ENV",)),
    ],
)
def test_hands_variables_to_later_steps(root, text, env, needs):
    reading = Reading({}, root / "w.yml")
    end = scripts.process(JobContext(reading, folder=root), text, Location("w.yml", 1)).after
    assert {name: readable(value) for name, value in end.later_env.items()} == env
    assert end.needs == needs


def test_keeps_only_the_outputs_that_are_known(root):
    text = "{ echo a=1; echo b=$(date); } >> $GITHUB_OUTPUT"
    end = scripts.process(JobContext(Reading({}, root / "w.yml")), text, Location("w.yml", 1)).after
    assert end.outputs == {"a": "1"}


def test_later_lines_are_possible_after_a_possible_exit():
    start, at = JobContext(Reading({})), Location("w.yml", 1)
    assert not scripts.run(start, "check || exit 1", at).after.conditions
    assert scripts.run(start, "check || exit 0", at).after.conditions
    assert scripts.run(start, "exit 0", at).has_exited


def test_names_the_code_behind_a_given_value_and_an_unread_call(root):
    script = "f() {\n./pick.sh\n}\ndate\nS=$(f)\ndbt run -s $S\nnode go.js"
    write(root, {"job.sh": script, "pick.sh": "curl x", "go.js": "exec('dbt test')"})
    job = read_job(root / "job.sh", values={"S": "a"})
    behind = {(Path(at.file).name, at.line) for at in job.behind["S"]}
    assert behind == {("job.sh", 5), ("job.sh", 1), ("job.sh", 2), ("pick.sh", 0)}
    assert job.calls[1].behind == (Location(str(root / "go.js")),)


@pytest.mark.parametrize(
    "script",
    [
        'for f in $(ls); do diff <(cat "$f") <(date); done',
        "ask() { while true; do read -r x; [ $x ] && return; done; }\n" + "ask\n" * 300,
    ],
    ids=["streams", "prompts"],
)
def test_a_loop_is_left_once_a_turn_changes_nothing(root, script):
    write(root, {"job.sh": f"{script}\ndbt run"})
    assert summary(read_job(root / "job.sh").calls).startswith("run")


def test_a_folder_that_one_branch_removes_may_not_be_entered(root):
    write(root, {"job.sh": f"cd {root}; if x; then rm -r sales; fi; cd sales; dbt run"})
    (call,) = read_job(root / "job.sh").calls
    assert readable(str(call.command.folder)) == "<PWD>"


def test_a_long_counting_loop_is_not_unrolled(tmp_path):
    (tmp_path / "job.sh").write_text("for i in {1..60}; do dbt run -s m$i; done")

    calls = classify(read_job(tmp_path / "job.sh").calls)

    assert [call.status.value for call in calls] == ["sure", "possible"]


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("git checkout release", "unread"),
        ("git switch --detach $TAG", "unread"),
        ("git -C models reset --hard origin/prod", "unread"),
        ("git checkout -B work origin/prod", "unread"),
        ("git pull --ff-only origin develop", "unread"),
        ("fetch | git apply", "unread"),
        ("git clone -b release git@example.org:a/shop.git /srv/x; cd /srv/x", "unread"),
        ("git worktree add /tmp/old v1; cd /tmp/old", "unread"),
        ("if c; then git checkout v1; fi", "unread"),
        ("git checkout v1 -- .", "unread"),
        ("git restore --source=v1 models/a.sql", "unread; run?"),
        ("git checkout v1; dbt compile; git checkout -", "compile (idle); run"),
        ("git checkout v1; git checkout $GITHUB_SHA", "run"),
        ("git checkout origin/main; git pull; git checkout -b work", "run"),
        ("git checkout -- .; git checkout models; git reset --hard; git reset v1", "run"),
        ("git checkout v1 -- picks.txt; git clone -b v1 git@example.org:a/shop.git old", "run"),
        ("git checkout origin/trunk", "run"),
    ],
)
def test_a_call_on_another_revision_is_unread(root, before, expected):
    assert (
        summary(read(root, f"cd {root}; {before}; dbt run", {"checkout.ref": "trunk"})) == expected
    )


@pytest.mark.parametrize(("name", "has_sign"), [("helpers.py", True), ("notify.py", False)])
def test_a_script_in_an_unknown_folder_may_be_one_of_that_name(root, name, has_sign):
    (call,) = read(root, f"python $DIR/{name}")
    assert call.has_sign is has_sign


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("make -l 4 -f pick.mk go", True),
        ("make -e -f pick.mk go", True),
        ("make -e -f pick.mk other", False),
        ("go() { dbt run; }; $TASK", True),
    ],
)
def test_what_is_not_followed_counts_if_a_call_is_within_its_reach(root, text, counts):
    write(root, {"pick.mk": "go:\n\tdbt run\nother:\n\tdate\n"})
    calls = read(root, text)
    assert summary(calls).startswith("unread")
    assert any(call.has_sign for call in calls) is counts
