"""Scripts that start dbt. Python itself says what each known command is."""

import runpy
import shlex
import subprocess
import sys
from textwrap import dedent

import pytest

from pytest_selectors.errors import SelectorsError

HEAD = """\
import functools, json, os, shlex, subprocess, sys
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
def dbt(*words):
    subprocess.run(["dbt", *words], check=True)
"""

KNOWN = {
    "format": 'dbt("run", "-s", "tag:{}".format("a"), "%s+" % "b", "{x}".format(x="c"))',
    "join": 'dbt("run", "-s", " ".join(f"tag:{t}" for t in ["a", "b"] if t != "b"))',
    "split": """dbt(*shlex.split("run -s 'a b'"), *"--exclude c".split())""",
    "loops": """
        for index, (verb, tag) in enumerate({"run": "a", "test": "b", "seed": "c"}.items()):
            if index == 1:
                continue
            dbt(verb, "-s", tag)
    """,
    "break": """
        for tag in "a b c".split():
            if tag == "c":
                break
            dbt("run", "-s", tag)
        else:
            dbt("seed")
    """,
    "alias": """
        words = ["run"]
        same, copied = words, list(words)
        same += ["-s", "a"]
        copied.insert(0, "--debug")
        dbt(*words)
        dbt(*copied)
    """,
    "mutating helper": """
        def skip_seeds(words):
            words.extend(["--exclude", "path:seeds"])
        def build(select, **options):
            words = ["build", "-s", select]
            skip_seeds(words)
            for key, value in options.items():
                words += [f"--{key.replace('_', '-')}", value]
            dbt(*words)
        build("a", indirect_selection="cautious")
    """,
    "late binding": """
        steps = [lambda: dbt("run", "-s", tag) for tag in "ab".replace("a", "a ").split()]
        steps[0]()
    """,
    "closure": """
        def runner(verb):
            def run(select="all"):
                dbt(verb, "-s", select)
            return run
        runner("test")()
        functools.partial(runner("run"), select="b")()
    """,
    "decorator": """
        def in_prod(function):
            @functools.wraps(function)
            def wrapper(*words):
                return function(*words, "--target", "prod")
            return wrapper
        @in_prod
        def run(*words):
            dbt("run", *words)
        run("-s", "a")
    """,
    "classes": """
        @dataclass
        class Step:
            select: str
            extra: list = field(default_factory=list)
            def words(self):
                return ["run", "-s", self.select, *self.extra]
        class Upstream(Step):
            def words(self):
                return [*super().words(), "+" + self.select]
        dbt(*Upstream("a", ["b"]).words())
        dbt(*Step(select="c").words())
    """,
    "enum": """
        class Tag(Enum):
            DAILY = "daily"
            WEEKLY = "weekly"
        dbt("run", "-s", f"tag:{Tag.DAILY.value}")
        for tag in Tag:
            dbt("test", "-s", tag.name.lower())
    """,
    "global": """
        TAG = "a"
        def change():
            global TAG
            TAG = "b"
        change()
        dbt("run", "-s", TAG)
    """,
    "match": """
        match "test":
            case "run" | "build":
                dbt("run")
            case other:
                dbt(other)
    """,
    "defaults": """
        options = {"select": "a", **{"select": "b"}}
        dbt("run", "-s", options.get("select", "c"), options.get("more") or "d")
        dbt("run", "--vars", json.dumps({"n": 1, "on": True}))
    """,
    "paths": 'dbt("run", "-s", "path:" + str(Path("models") / "a"), os.path.join("models", "b"))',
    "slices": 'dbt(*["x", "run", "-s", "abc"[1:]][1:])',
    "any and all": """
        if any(word.startswith("--s") for word in ["--select"]) and not all([1, 0]):
            dbt("run")
    """,
    "finally": """
        try:
            dbt("run")
        finally:
            dbt("test")
    """,
    "sorted": 'dbt("run", "-s", sorted(["b", "a"], reverse=False)[0])',
    "remove": """
        tags = ["a", "b", "c"]
        tags.remove("a")
        tags.pop()
        dbt("run", "-s", *tags)
    """,
    "globals": 'TAG = "a"\nglobals()["TAG"] = "b"\ndbt("run", "-s", TAG)',
    "__dict__": """
        class Settings:
            tag = "a"
        settings = Settings()
        settings.__dict__.update(tag="b")
        dbt("run", "-s", settings.tag)
    """,
    "prefix": 'dbt("dbt run"[len("dbt "):])',
    "context manager": """
        import contextlib
        @contextlib.contextmanager
        def snapshotted():
            dbt("snapshot")
            yield
        with snapshotted():
            dbt("run")
    """,
}


@pytest.mark.parametrize("case", KNOWN)
def test_a_script_gives_what_python_runs(files, monkeypatch, case):
    files.write("job.py", HEAD + dedent(KNOWN[case]))
    ran = []
    monkeypatch.setattr(subprocess, "run", lambda words, **_: ran.append(shlex.join(words)))
    monkeypatch.setattr(sys, "argv", ["job.py"])
    runpy.run_path(str(files.root / "job.py"), run_name="__main__")
    monkeypatch.undo()

    sure = [call for call in files.calls("__main__") if call.status.value == "sure"]
    assert [shlex.join(["dbt", *call.command.arguments]) for call in sure] == ran


OPEN = {
    'import lib\nT = []\ndef add():\n lib.add(T)\ndef go():\n add()\n dbt("run", *T)\ngo()': [
        "run <after.lib.add(T)>"
    ],
    'done = subprocess.run("ls")\nif done.returncode:\n sys.exit(done.returncode)\ndbt("run")': [
        "run"
    ],
    'import lib\nfound = {"s": "a"}\nlib.fill(found)\ndbt("run", "-s", found["s"])': [
        "run -s <after.lib.fill(found).s>"
    ],
    'exec(input())\ndbt("run")': ["unread: 7", "run"],
    'from contextlib import suppress\nwith suppress(OSError):\n raise OSError\ndbt("run")': ["run"],
    'dbt("run", "-s", os.environ["TAG"])': ["run -s <TAG>"],
    'dbt("run", "-s", os.getenv("TAG", "a"))': ["run -s <TAG>"],
    'import elsewhere\npick = elsewhere.pick()\ndbt("run", "-s", pick)': ["run -s <pick>"],
    'if os.getenv("FULL"):\n dbt("seed")\ndbt("run")': ["possible: seed", "run"],
    'if os.getenv("SKIP"):\n sys.exit(0)\ndbt("run")': ["possible: run"],
    'if os.getenv("BAD"):\n raise ValueError\ndbt("run")': ["run"],
    'try:\n dbt("run")\nexcept Exception:\n dbt("seed")': ["run", "possible: seed"],
    'for tag in sys.argv[1:]:\n dbt("run", "-s", tag)': ["possible: run -s <argv[1:]>"],
    'if False:\n os.system("dbt seed")\ndbt("run")': ["idle: seed", "run"],
    'import fabric\nfabric.run("dbt run -s a")': ["unread: 8"],
    'import sh\nsh.dbt("run", "-s", "a")': ["unread: 8"],
    'import pool\npool.submit(dbt, "run")': ["run"],
    'print("dbt run -s a")\nraise SystemExit("dbt build -s b")': [],
    'os.system("cd x && dbt run -s a; dbt test")': ["possible: run -s a", "test"],
    'words = ["run"]\nimport lib\nlib.add_flags(words)\ndbt(*words)': [
        "<after.lib.add_flags(words)>"
    ],
    'def steps():\n yield "run"\nfor verb in steps():\n dbt(verb)': ["possible: <steps()>"],
}


@pytest.mark.parametrize("code", OPEN)
def test_what_is_not_known_is_a_placeholder_a_condition_or_unread(files, code):
    files.write("job.py", HEAD + code)

    assert files.read("__main__") == OPEN[code]


def test_with_gives_values_and_decides_conditions(files):
    code = """
        import argparse
        args = argparse.ArgumentParser().parse_args()
        if args.seed:
            dbt("seed")
        dbt("run", "-s", *args.tags)
    """
    files.write("job.py", HEAD + dedent(code))

    assert files.read() == ["possible: seed", "run -s <args.tags>"]
    assert files.read(values={"args.seed": "false", "args.tags": "a b"})[-1] == "run -s a b"
    assert files.read(values={"args.seed": "true"})[0] == "seed"


def test_dbt_runner_takes_words_and_keywords(files):
    files.write(
        "job.py",
        """
        import os
        from dbt.cli.main import dbtRunner
        os.environ["DBT_TARGET"] = "prod"
        runner = dbtRunner()
        runner.invoke(["deps"])
        runner.invoke(["build"], select=["a", "b"], full_refresh=True)
        """,
    )

    assert files.inventory() == {"job.py": ["build --select a b --full-refresh"]}
    assert files.command().env == {"DBT_TARGET": "prod"}


def test_a_file_of_variables_is_read_or_asked_for(files):
    files.write("job.py", HEAD + 'from dotenv import load_dotenv\nload_dotenv()\ndbt("run")')
    assert files.calls()[0].needs == (".env",)

    files.write(".env", "DBT_TARGET=prod")
    assert files.command(file="job.py").env == {"DBT_TARGET": "prod"}


def test_settings_are_read_from_the_repositorys_files(files):
    files.write("jobs/steps.yml", "steps: [{select: a}, {select: b}]")
    files.write(
        "jobs/job.py",
        """
        import os, pathlib, yaml
        with open(pathlib.Path(__file__).parent / "steps.yml") as file:
            for step in yaml.safe_load(file)["steps"]:
                os.system(f"dbt run -s {step['select']}")
        """,
    )

    assert files.read() == ["run -s a", "run -s b"]


def test_a_function_that_nothing_calls_is_a_job_and_a_used_helper_is_not(files):
    files.write("lib/steps.py", 'import os\ndef run(tag):\n    os.system(f"dbt run -s {tag}")')
    files.write("main.py", 'from lib.steps import run\ndef handler(event):\n    run("a")')

    assert files.inventory() == {"main.py handler": ["run -s a"]}


def test_a_command_that_nothing_is_seen_to_run_is_unread_but_prose_is_not(files):
    files.write(
        "settings.py",
        '''
        """Use `dbt run -s a` first."""
        import logging
        NIGHTLY = "dbt build -s b"
        HELP = {"description": "dbt build -s c"}
        def hint():
            """
            dbt run -s d
            """
            logging.info("dbt run -s e")
        ''',
    )

    assert files.inventory() == {"settings.py": ["unread: 3"]}


def test_a_workflow_follows_the_script_that_it_starts(files):
    files.write("run.py", HEAD + 'dbt("run", "-s", sys.argv[1], os.environ["MORE"])')
    files.write("job.sh", "MORE=b python run.py a")

    assert files.read() == ["run -s a b"]


def test_argparse_gets_the_arguments_that_a_job_gives(files):
    code = """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--select", nargs="+", help="what to run")
        parser.add_argument("--target", default="dev")
        parser.add_argument("--seed", action="store_true")
        args = parser.parse_args()
        if args.seed:
            dbt("seed")
        dbt("run", "-s", *args.select, "-t", args.target)
    """
    files.write("run.py", HEAD + dedent(code))
    files.write("job.sh", "python run.py --select a b")

    assert files.read() == ["run -s a b -t dev"]


def test_a_started_script_that_is_not_wholly_followed_is_unread(files):
    files.write("run.py", HEAD + 'dbt("seed")\ndef command():\n    dbt("run")\ngetattr(x, y)()')
    files.write("job.sh", "python run.py")

    assert files.read() == ["unread: 1"]


def test_a_file_that_does_not_parse_is_an_error_and_stays_in_the_inventory(files):
    files.write("job.py", 'import os\nos.system("dbt run")\nprint "done"')

    with pytest.raises(SelectorsError, match="not valid in Python") as error:
        files.read()
    assert error.value.at.line == 3
    assert files.inventory() == {"job.py": ["unread: 2"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        'text = "ab"\nfor _ in range(20):\n for _ in range(20):\n  text += text\ndbt(text)',
        'def again(n):\n again(n)\n again(n)\n dbt("run", n)\nagain(input())',
        'words = ["run"]\n'
        + "".join(f'if os.getenv("V{n}"):\n words.append("{n}")\n' for n in range(40))
        + "dbt(*words)",
        "".join(f"def f{n}():\n f{n + 1}()\n f{n + 1}()\n" for n in range(30))
        + 'def f30():\n dbt("run")\nf0()',
    ],
    ids=["long text", "recursion", "many branches", "many calls"],
)
def test_code_past_a_limit_is_never_taken_as_known(files, code):
    files.write("job.py", HEAD + code)

    found = files.read("__main__")
    assert found
    assert all("<" in call or call.startswith("unread") for call in found)


def test_a_started_script_whose_dbt_selects_nothing_is_no_call(files):
    files.write("run.py", 'from dbt.cli.main import dbtRunner\ndbtRunner().invoke(["deps"])')
    files.write("job.sh", "python run.py\ndbt run")

    assert files.read() == ["run"]


MODELS = 'models = Path(os.environ["HOME_OF_JOB"]) / "shop" / "models"\n'


@pytest.fixture
def shop(files):
    files.write("shop/dbt_project.yml", "name: shop")
    for name in "staging/b/x.sql", "staging/a/y.sql", "marts/b/z.sql":
        files.write(f"shop/models/{name}", "select 1")
    return files


@pytest.mark.parametrize(
    "names",
    [
        '[one.name for one in sorted((models / "staging").glob("*"))]',
        'sorted(one.name for one in (models / "staging").iterdir() if one.is_dir())',
        'sorted(os.listdir(models / "staging"))',
        '[os.path.basename(one) for one in sorted(glob.glob(f"{models}/staging/*"))]',
    ],
)
def test_a_loop_over_a_folder_of_models_has_a_call_for_each(shop, names):
    loop = f'for name in {names}:\n    dbt("run", "-s", name)\n'
    loop += '    if (models / "marts" / name).exists():\n        dbt("test", "-s", name)'
    shop.write("job.py", f"import glob\n{HEAD}{MODELS}{loop}")

    assert shop.read("__main__") == ["run -s a", "run -s b", "test -s b"]


@pytest.mark.parametrize("other", ["today.csv", ".gitkeep"])
def test_a_folder_that_may_fill_while_the_job_runs_is_not_listed(shop, other):
    shop.write(f"shop/models/staging/{other}", "")
    loop = 'for name in os.listdir(models / "staging"):\n    dbt("run", "-s", name)'
    shop.write("job.py", HEAD + MODELS + loop)

    [call] = shop.read("__main__")
    assert call.startswith("possible: run -s <")


@pytest.mark.parametrize("path", ['models / "marts" / "done.txt"', 'models / "marts" / "gone"'])
def test_whether_a_file_that_no_listing_gave_exists_is_not_known(shop, path):
    shop.write("job.py", f'{HEAD}{MODELS}if not ({path}).exists():\n    dbt("run")')

    assert shop.read("__main__") == ["possible: run"]
