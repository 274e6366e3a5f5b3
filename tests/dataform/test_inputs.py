"""What a Dataform project's code can load and read, so what its cached graph rests on."""

import json

import pytest

from pytest_selectors.dataform import javascript
from pytest_selectors.dataform.inputs import read_files
from pytest_selectors.dataform.redaction import redacted


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return read_files(folder)


@pytest.mark.parametrize(
    ("required", "between", "loaded"),
    [
        ("undeclared", {}, "node_modules/undeclared/index.js"),
        ("@acme/tags/lib/x", {}, "node_modules/@acme/tags/data.txt"),
        ("a", {"node_modules/a/index.js": "require('b')"}, "node_modules/b/index.js"),
        ("a", {"node_modules/a/index.js": "require('b')"}, "node_modules/a/node_modules/b/b.js"),
        ("../.hidden/tags", {}, ".hidden/tags.js"),
        ("lib/tags.conf", {}, "lib/tags.conf"),
        ("credentials_of_teams", {}, "credentials_of_teams.js"),
        (".lib/a", {".lib/a.js": "require(`./b.json`)"}, ".lib/b.json"),
    ],
)
def test_what_can_be_required_is_an_input(tmp_path, required, between, loaded):
    code = {"definitions/a.js": f"require({json.dumps(required)})"}

    assert str(tmp_path / loaded) in write(tmp_path, {**code, **between, loaded: ""}).digests


def test_a_linked_package_finds_its_own_packages(tmp_path):
    store = "node_modules/.pnpm/a@1/node_modules"
    write(tmp_path, {f"{store}/a/index.js": "require('b')", f"{store}/b/index.js": ""})
    (tmp_path / "node_modules/a").symlink_to(tmp_path / store / "a")

    files = write(tmp_path, {"includes/x.js": "require('a')"})

    assert str(tmp_path / store / "b/index.js") in files.digests


def test_what_nothing_requires_is_not_read(tmp_path):
    unread = {"node_modules/@dataform/cli/bundle.js": "", ".df-credentials.json": ""}

    assert not write(tmp_path, unread).digests


@pytest.mark.parametrize(
    ("code", "is_repeatable"),
    [
        ("tags: [Date.now() < 1 ? 'a' : 'b']", False),
        ("const today = new Date", False),
        ("const Clock = Date;", False),
        ("new Date().toISOString().substring(0, 13)", False),
        ("new Date(...[])", False),
        ("new Date(Date.now())", False),
        ("new Date(new Date().toISOString().slice(0, 10))", True),
        ("if (x) return Date()", False),
        ("global['Date'].now()", False),
        ("Math.random()", False),
        ("const {random} = Math;", False),
        ("Intl.DateTimeFormat().format()", False),
        ("require('moment')", False),
        ("require('includes/' + name)", False),
        ("const load = require;", False),
        ("description: 'Date of the order', columns: {d: 'Order Date', e: \"Date\"}", True),
        ("select current_date(), cast(x as Date) -- we require this", True),
        ("Math.max(1, 2); require('includes/a')", True),
    ],
)
def test_code_that_may_give_another_graph_next_time(tmp_path, code, is_repeatable):
    moment = {"node_modules/moment/moment.js": "+new Date()"}
    core = {"node_modules/@dataform/core/bundle.js": "new Date(x)"}

    files = write(tmp_path, {"definitions/a.sqlx": code, **moment, **core})

    assert (not javascript.why_unrepeatable(files)) is is_repeatable


@pytest.mark.parametrize(
    ("code", "reads_var", "reads_suffix"),
    [
        ("dataform.projectConfig.vars.env", True, False),
        ("dataform.projectConfig?.vars['env']", True, False),
        ("module.exports = {vars: dataform.projectConfig.vars}", True, False),
        ("dataform.projectConfig.vars[name]", True, False),
        ("dataform.projectConfig.vars.hasOwnProperty(name)", True, False),
        ("const {projectConfig} = dataform", True, True),
        ("require('helper')", True, True),
        ("require(name)", True, True),
        ("dataform.projectConfig.schemaSuffix", False, True),
        ("${when(schema().endsWith('_ci'), ref('sample'))}", False, True),
        ("dataform.projectConfig.vars.region + ${self()}", False, False),
    ],
)
def test_code_that_may_read_a_setting(tmp_path, code, reads_var, reads_suffix):
    helper = {"node_modules/helper/index.js": "f(dataform.projectConfig)"}

    files = write(tmp_path, {"includes/a.js": code, **helper})

    assert javascript.may_read(files, "vars", "env") is reads_var
    assert javascript.may_read(files, "schemaSuffix") is reads_suffix


@pytest.mark.parametrize(
    "said",
    [
        "bad value hunter2hunter2",
        "npm error 401 with npm_fake123",
        " 5 |   api_token: written1234",
        '{"apiKey":"written1234"}',
        "GET https://me:written1234@registry.example/x",
    ],
)
def test_no_secret_is_repeated(said):
    shown = redacted(
        f"prod: {said}", {"k": "hunter2hunter2", "env": "prod"}, {"NPM_TOKEN": "npm_fake123"}
    )

    assert shown.startswith("prod: ")
    assert not any(secret in shown for secret in ("hunter2", "npm_fake123", "written1234"))
