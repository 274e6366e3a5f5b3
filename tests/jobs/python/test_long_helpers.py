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


HOLDERS = """\
class Job:
    tag = "a"
    def __init__(self, args):
        self.args = args
    def __setitem__(self, key, value):
        self.__dict__[key] = value
    def retag(self):
        self.tag = "b"
    def grow(self):
        self.args.append("b")
def put(holder, key):
    holder[key] = "b"
ARGS = ["a"]
"""


@pytest.mark.parametrize(
    ("given", "late"),
    [
        ("job", 'given.tag = "b"'),
        ("job", "given.retag()"),
        ("job", "given.grow()"),
        ("job", 'args = given.args\nargs.append("b")'),
        ("job", 'heapq.heappush(given.args, "b")'),
        ("job", 'setattr(given, "tag", "b")'),
        ("job", 'given.__dict__["tag"] = "b"'),
        ("job", 'vars(given).update(tag="b")'),
        ("job", 'given["tag"] = "b"'),
        ("job", 'put(given, "tag")'),
        ("(job.args, 1)", 'given[0].append("b")'),
        ("[job]", 'given[0].tag = "b"'),
        ("job.retag", "given()"),
        ("job.args.append", 'given("b")'),
        ('lambda: ARGS.append("b")', "given()"),
    ],
)
def test_a_late_change_to_an_argument_is_not_missed(tmp_path, given, late):
    body = indent(f"{WORK}{late}\nreturn 1", "    ")
    code = f"def helper(given):\n{body}\ndef main():\n    return helper({given})\n"
    code += "job = Job(ARGS)\nmain()\ndbt(job.tag, *ARGS)"

    assert verdict(HEAD + HOLDERS + code, tmp_path) in ("same", "refused")


def test_a_helper_that_is_no_longer_tried_still_changes_what_it_is_given(tmp_path):
    body = indent(f'{WORK}given.append("b")\nreturn 1', "    ")
    code = f"def helper(given):\n{body}\ndef main():\n    for one in [], [], [], ARGS:\n"
    code += "        helper(one)\nmain()\ndbt(*ARGS)"

    assert verdict(HEAD + HOLDERS + code, tmp_path) == "refused"


@pytest.mark.parametrize("store", ["steps[key] = change", "steps[key].append(change)"])
def test_a_function_that_is_kept_under_an_unknown_key_may_be_called(tmp_path, store):
    code = f"""
table, key = {{"x": {{"x": []}}}}, os.environ.get("NO_SUCH", "x")
steps = table[key]
{store}
found = table["x"]["x"]
(found[0] if isinstance(found, list) else found)()
dbt(*ARGS)
"""
    assert verdict(HEAD + SETTINGS + code, tmp_path) in ("same", "refused")


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ('{"a": Step("a"), "b": Step("b")}[outside.pick("a", "b")]', "same"),
        ('outside.pick(Step("a"), Step("b"))', "refused"),
    ],
)
def test_a_method_of_an_object_that_is_not_known_may_be_any_of_ours(tmp_path, chosen, expected):
    assert verdict(f"{HEAD}step.run()\n{chosen}.run()", tmp_path) == expected
