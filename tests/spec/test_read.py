"""Reading spec files, and the JSON Schema that must agree with the reader."""

import json
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator

from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.context import Context
from pytest_selectors.model.selection import Job
from pytest_selectors.spec import grammar
from pytest_selectors.spec.model import Count
from pytest_selectors.spec.read import read_selection, read_spec, spec_of
from pytest_selectors.spec.schema import json_schema
from pytest_selectors.support import yamlfile

DOCS = Path(__file__).parents[2] / "docs"
VALIDATOR = Draft7Validator(json_schema())
FULL = """\
target: prod
vars: {a: 1, b: [x]}
env: {FLAG: true, ZIP: 010, NONE: ""}
checks:
  - selector: 2024
    expect:
      exactly: [no, 1.10, source:shop.orders]
      tests:
  - &finance
    name: finance
    description: Money.
    project: ..
    vars: {a: 2}
    select: [finance.*, tag:x]
    exclude: tag:heavy
    resource_types: [model]
    members: nodes
    may_match_nothing: [tag:x]
    expect:
      count: {min: 1}
      within: [a, b]
      disjoint_from: {definition: {tag: pii}}
      reads: none
  - <<: *finance
    name: again
    expect: {count: 3, tests: any}
  - name: jobs
    jobs:
      - command: dbt build -s state:modified
      - job: {file: ../Makefile, name: n, step: s, with: {N: 1}}
      - tag:hourly
    given:
      state:modified: []
    expect: {covers: tag:x, overlap: none}
    except:
      covers:
        package:elementary: not ours
audit:
  selectors: {except: {adhoc: run by hand}}
  tags: [pii, 2024]
"""


def read(text):
    return spec_of(yamlfile.parse(text.encode(), "/specs/a.selectors.yml"), "")


def check(keys):
    return f"checks:\n  - {{{keys}}}\n"


def expect(rules, beside=""):
    return check(f"selector: a, expect: {{{rules}}}, {beside}")


def selecting(keys):
    return check(f"name: a, expect: {{count: 1}}, {keys}")


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_reads_every_kind_of_key(tmp_path, monkeypatch, start, newline):
    monkeypatch.chdir(tmp_path)
    path = Path("specs/a.selectors.yml")
    path.parent.mkdir()
    path.write_bytes((start + FULL.replace("\n", newline)).encode())
    spec = read_spec(path)
    named, finance, again, jobs = spec.checks

    assert (spec.path, spec.digest) == (tmp_path / path, sha256(path.read_bytes()).hexdigest())
    env = {"FLAG": "true", "ZIP": "010", "NONE": ""}
    assert named.context == Context(target="prod", vars={"a": 1, "b": ["x"]}, env=env)
    assert (named.name, named.at.line) == ("2024", 5)
    assert named.expect.exactly.names == ("no", "1.10", "source:shop.orders")
    assert named.expect.tests.is_blank
    assert (finance.context.project, finance.context.vars) == (tmp_path, {"a": 2, "b": ["x"]})
    assert [(t.text, t.at.line) for t in finance.selection.select] == [
        ("finance.*", 14),
        ("tag:x", 14),
    ]
    assert [term.text for term in finance.expect.within.select] == ["a", "b"]
    assert finance.expect.disjoint_from.definition.plain() == {"tag": "pii"}
    assert (finance.expect.count, finance.expect.reads) == (Count(1), "none")
    assert (again.selection, again.expect.count) == (finance.selection, Count(3, 3))
    assert jobs.selection.jobs[1].job == Job(tmp_path / "Makefile", "n", "s", {"N": "1"})
    assert [(g.term.text, g.nodes.names) for g in jobs.given] == [("state:modified", ())]
    assert [(w.rule, w.select.text, w.reason) for w in jobs.waivers] == [
        ("covers", "package:elementary", "not ours")
    ]
    assert [(name.text, why) for name, why in spec.audits[0].waivers] == [("adhoc", "run by hand")]
    assert spec.audits[1].allowed == ("pii", "2024")


@pytest.mark.parametrize(
    "text",
    [
        FULL,
        "audit: {tags: true, selectors: false}",
        expect("exactly: "),
        expect("empty: retired, exactly: [], tests: none, excludes: [a], count: 0"),
        expect("tests: []", "may_match_nothing: true"),
        expect("reads: {jobs: [a, {jobs: [b]}]}"),
        selecting("exclude: a"),
        selecting("select: a, given: {'state:modified.body': [a], 'result:error': [b]}"),
        *re.findall(r"```yaml\n(.*?)```", (DOCS / "spec.md").read_text("utf-8"), re.S),
    ],
)
def test_reader_and_schema_accept(text):
    read(text)
    VALIDATOR.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "checks nothing"),
        ("target: prod", "needs `guard`, `checks`, `audit` or `inventory`"),
        ("- selector: a", "the file must be a mapping, but is a list"),
        ("cheks: []", "unknown key `cheks` in the file. Did you mean checks?"),
        ("tags: true", "belongs under `audit`"),
        ("checks: {selector: a}", "must be a list of checks, but is a mapping"),
        ("audit: {selectors: {except: {a: }}}", "must be a reason in words, but is blank"),
        (check("selector: a"), "a check needs `expect`"),
        (check("selector: a, exactly: [a]"), "belongs under `expect`"),
        (check("select: a, expect: {count: 1}"), "needs `name`"),
        (expect(""), "`expect` needs `exactly`"),
        (expect("members: tests"), "beside `expect`"),
        (expect("exacly: [a]"), "Did you mean exactly?"),
        (expect("exactly: a"), "must be a list of nodes"),
        (expect("exactly: [source: shop.orders]"), "`source:shop.orders`, leave out the space"),
        (expect("exactly: [a, '']"), "but is blank"),
        (expect("exactly: [null]"), "quote it: 'null'"),
        (expect("includes: "), "but is blank"),
        (expect("tests: atached"), "Did you mean attached?"),
        (expect("count: -1"), "whole number"),
        (expect("count: true"), "whole number"),
        (expect("count: '3'"), "whole number"),
        (expect("count: {}"), "needs `min` or `max`"),
        (expect("within: {tag: pii}"), "`tag:pii`, leave out the space"),
        (expect("within: {select: a, target: b}"), "beside `expect`"),
        (expect("within: []"), "is an empty list"),
        (expect("empty: false"), "must be a reason"),
        (expect("within: a", "except: {within: {b: ' '}}"), "must be a reason"),
        (expect("within: a", "except: {within: [b]}"), "selections to reasons"),
        (expect("count: 1", "except: {count: {b: why}}"), "unknown key `count` in `except`. The"),
        (expect("count: 1", "members: models"), "`nodes` or `tests`"),
        (expect("count: 1", "given: {'state:modified+': [a]}"), "no graph operator"),
        (expect("count: 1", "given: {'tag:a': [a]}"), "one `state:`"),
        (expect("count: 1", "env: {A: }"), "`A` under `env` must be text"),
        (selecting(""), "needs `selector`, `select`"),
        (selecting("select: "), "but is blank"),
        (selecting("select: ' '"), "but is blank"),
        (selecting("select: []"), "is an empty list"),
        (selecting("select: [tag: a]"), "`tag:a`, leave out the space"),
        (selecting("selector: a, exclude: b"), "one form"),
        (selecting("command: dbt run, resource_types: [model]"), "narrows only"),
        (selecting("select: a, resource_types: [models]"), "Did you mean model?"),
        (selecting("definition: {}"), "must be a definition"),
        (selecting("job: {step: a}"), "`job` needs `file`"),
        (selecting("jobs: []"), "is an empty list"),
    ],
)
def test_reader_and_schema_refuse(text, message):
    with pytest.raises(SelectorsError, match=re.escape(message)):
        read(text)
    assert not VALIDATOR.is_valid(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("checks: []\naudit: {tags: false}", ":1: the file checks nothing"),
        (expect("count: 1") + "checks: []", ":3: duplicate key `checks`"),
        (selecting("definition: {union: [{tag: a,\n tag: b}]}"), ":3: duplicate key `tag`"),
        (expect("<<: {count: 1, count: 2}"), "duplicate key `count`"),
        (expect("count: 1") + "  - {selector: a, expect: {count: 2}}", ":3: the check on line 2"),
        (expect("tests: any, includes: [], excludes: [], count: {min: 0}"), "nothing under"),
        (expect("count: {min: 2, max: 1}"), "above its `max`"),
        (expect("count: 010"), "whole number"),
        (expect("overlap: none"), "at least two"),
        (check("name: a, jobs: [a], expect: {overlap: none}"), "at least two"),
        (expect("includes: [a], excludes: [b,\n a]"), ":3: a is under both"),
        (expect("count: 1", "except: {within: {a: why}}"), "waives `within`, which is not"),
        (selecting("select: !tag:a b"), "the YAML tag !tag:a"),
        (selecting('select: a, project: "a\\0"'), "is not a path"),
        *[
            (expect(f"empty: retired, {rule}"), "`empty` says that nothing")
            for rule in ("exactly: [a]", "exactly: ", "includes: [a]", "count: 1", "covers: a")
        ],
    ],
)
def test_reader_refuses_what_a_schema_cannot_see(text, message):
    with pytest.raises(SelectorsError, match=re.escape(message)):
        read(text)


def test_committed_schema_is_current():
    Draft7Validator.check_schema(json_schema())
    assert json.loads((DOCS / "spec.schema.json").read_text()) == json_schema(), (
        "run: python -m pytest_selectors.spec.schema > docs/spec.schema.json"
    )


KEYS = sorted(grammar.FILE | grammar.CHECK | grammar.EXPECT | grammar.AUDIT)


def test_docs_name_every_key():
    page = (DOCS / "spec.md").read_text("utf-8")
    assert [key for key in KEYS if f"`{key}`" not in page] == []


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 2, -1, 1.5, "", " ", "a", "none", "model", "state:new"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2)
    ),
    max_leaves=3,
)


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_damaged_spec_is_refused_or_fits_the_schema(data):
    spec = json.loads(json.dumps(yaml.load(FULL, yaml.CSafeLoader)))
    places = list(containers(spec))
    place = places[data.draw(st.integers(0, len(places) - 1))]
    if isinstance(place, list):
        place.append(data.draw(VALUES))
    else:
        key = data.draw(st.sampled_from(list(place)) | st.sampled_from(KEYS))
        place[key] = data.draw(VALUES)
    with suppress(SelectorsError):
        read(json.dumps(spec))
        VALIDATOR.validate(spec)


def test_selection_from_python(tmp_path):
    keys = {"select": ("a", "b"), "exclude": None, "state": Path("old"), "vars": {"a": ["1", 1]}}
    selection, context, givens = read_selection(keys | {"given": {"state:new": {"x"}}}, tmp_path)
    assert [term.text for term in selection.select] == ["a", "b"]
    assert context == Context(state=tmp_path / "old", vars={"a": ["1", 1]})
    assert givens[0].nodes.names == ("x",)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs `selector`"),
        ({"selct": "a"}, "Did you mean select?"),
        ({"select": ""}, "but is blank"),
        ({"select": None, "exclude": None}, "needs `selector`"),
        ({"select": object()}, "not object"),
        ({"select": "a", "command": "dbt run"}, "one form"),
    ],
)
def test_bad_selection_from_python(tmp_path, keys, message):
    with pytest.raises(SelectorsError, match=rf"^select\(\): .*{re.escape(message)}"):
        read_selection(keys, tmp_path)
