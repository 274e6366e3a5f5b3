"""A helper that cannot lead to dbt is not read to its end. What it changes later still counts."""

from textwrap import dedent, indent

import pytest

from tests.jobs.python.script_cases import HEAD, verdict

SETTINGS = """\
TAG, ARGS, CONFIG = "a", ["a"], {"url": "u", "tags": ["a"]}
def extend(items):
    items.append("b")
def change():
    ARGS.append("b")
def rename():
    global TAG
    TAG = "b"
class Plan:
    def __init__(self):
        self.tag = "a"
    def widen(self):
        self.tag = "b"
class Other:
    def reset(self):
        self.tag = "b"
PLAN = Plan()
"""
WORK = "os.getpid()\n" * 30
CALL = 'dbt(TAG, PLAN.tag, *ARGS, *CONFIG["tags"])'


def helper(late):
    body = indent(f"{WORK}{dedent(late)}\nreturn 1", "    ")
    return f"def helper():\n{body}\ndef main():\n    return helper()\nmain()\n"


@pytest.mark.parametrize(
    "late",
    [
        'global TAG\nTAG = "b"',
        'global ARGS\nARGS += ["b"]',
        'ARGS.append("b")',
        'ARGS[0] = "b"',
        "if ARGS.pop(): pass",
        'CONFIG.get("tags").append("b")',
        'tags = CONFIG["tags"]\ntags.append("b")',
        'for tags in [ARGS]: tags.append("b")',
        'for one in CONFIG.values():\n if one != "u": one.append("b")',
        'os.environ["DBT_TARGET"] = "b"',
        'os.environ.update(DBT_TARGET="b")',
        'from os import environ\nenviron["DBT_TARGET"] = "b"',
        'PLAN.tag = "b"',
        "PLAN.widen()",
        "extend(ARGS)",
        'heapq.heappush(ARGS, "b")',
        "change()",
        "rename()",
        "sys.exit(0)",
        "raise SystemExit",
    ],
)
def test_a_late_change_is_not_missed(tmp_path, late):
    assert verdict(HEAD + SETTINGS + helper(late) + CALL, tmp_path) in ("same", "refused")


@pytest.mark.parametrize(
    "late",
    [
        'url = CONFIG["url"]\nrows = []\nrows.append(url)',
        "print(len(ARGS), ARGS, sorted(CONFIG))",
        'home = os.environ.get("HOME")\nenv = dict(os.environ)\nenv["A"] = home',
        'os.environ["UNRELATED"] = "b"',
        "for one in ARGS: outside.change([one])",
        "Plan()",
        "Other().reset() if PLAN.tag else None",
        "if not os.getpid(): sys.exit(1)",
    ],
)
def test_what_is_only_read_stays_known(files, late):
    files.write("job.py", HEAD + SETTINGS + helper(late) + CALL)

    assert files.read("__main__") == ["run -s a a a a"]


@pytest.mark.parametrize("work", ["", WORK], ids=["short", "long"])
@pytest.mark.parametrize(
    "late", ["settings.change()", "settings.extend(settings.ARGS)", "steps.prepare()"]
)
def test_a_change_in_another_module_is_not_missed(files, work, late):
    files.write("settings.py", SETTINGS.replace("global TAG", "pass"))
    files.write("steps.py", "import settings\ndef prepare():\n    settings.change()")
    code = f"import settings, steps\ndef helper():\n{indent(work + late, '    ')}\n"
    code += "def main():\n    helper()\nmain()\n"
    files.write("job.py", HEAD + code + "dbt(*settings.ARGS)")

    [call] = files.read("__main__")
    assert call == "run -s a b" or "<" in call


@pytest.mark.parametrize("work", ["", WORK], ids=["short", "long"])
def test_a_list_from_a_module_of_constants_may_be_changed(files, work):
    files.write("settings.py", 'ARGS = ["a"]')
    code = f"from settings import ARGS\ndef helper():\n{indent(work + 'add(ARGS)', '    ')}\n"
    files.write("job.py", HEAD + code + "def main():\n    helper()\nmain()\ndbt(*ARGS)")

    assert files.read("__main__") == ["run -s a <after.add(ARGS)>" if work else "run -s a z"]
