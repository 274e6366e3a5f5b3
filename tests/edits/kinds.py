"""The kinds of edit. Each changes a project at random, and may well break it."""

import re

from tests.edits.project import FOLDERS, MACROS, PACKAGE, PACKAGE_SOURCES, SCHEMAS, TAGS


def sql_text(project):
    name, rng = project.model_file(), project.rng
    extra = rng.choice([" where 1", "\n-- ref('m0')", " {# note #}", " {", " '{a}'", " {#", " {{"])
    project.files[name] = rng.choice([project.files[name] + extra, extra + project.files[name]])


def emptied_model(project):
    project.files[project.model_file()] = project.rng.choice(["", " \n", "select 1", "{# a #}"])


def captured_text(project):
    name = f"{FOLDERS[0]}/captured.sql"
    tag = project.rng.choice(TAGS)
    project.files[name] = f"{{% set t %}}{tag}{{% endset %}}{{{{ config(tags=[t]) }}}} select 1"


def own_text(project):
    word = project.rng.choice(["daily", "select"])
    tags = "['long'] if model.raw_code | length is odd else []"
    project.files[f"{FOLDERS[0]}/mirror.sql"] = f"{{{{ config(tags={tags}) }}}} {word}"


def seed(project):
    rng = project.rng
    name = rng.choice(["seeds/codes.csv", "seeds/codes.csv", "seeds/more.csv"])
    project.files[name] = rng.choice([f"id\n{rng.random()}\n"] * 4 + [b"id\n\xe9\n"])
    if rng.random() < 0.3:
        project.files["seeds/_seeds.yml"] = {"seeds": [{"name": "codes", "config": project.tags()}]}


def description(project):
    entry, rng = project.rng.choice(project.entries())[1], project.rng
    text = [str(rng.random())] * 3 + ["{{ doc('known') }}", "{{ doc('extra') }}", "{{ 1 + }}"]
    rng.choice([entry, entry["columns"][0]])["description"] = rng.choice(text)


def column_meta(project):
    column, rng = project.rng.choice(project.entries())[1]["columns"][0], project.rng
    meta = rng.choice([{"label": [rng.random(), None]}] * 5 + [{"a": "{{ 1 + }}"}, {1: 2}, "text"])
    rng.choice([column, column.setdefault("config", {})])["meta"] = meta


def docs(project):
    rng = project.rng
    block = f"{{% docs {rng.choice(['known', 'extra', 'extra'])} %}}{rng.random()}{{% enddocs %}}"
    text = rng.choice([block] * 4 + ["Prose.", f"{{# {block} #}}", block[:-14]])
    project.files[rng.choice(["models/docs.md", "models/more.md", "models/more.md"])] = text


def added_model(project):
    project.add_model()


def twin_model(project):
    """A second file of the same name, in the project or in its package."""
    folder = project.rng.choice([*FOLDERS, f"{PACKAGE}/models"])
    text = project.rng.choice(["select 2", "{{ config(enabled=false) }}"])
    project.files[f"{folder}/{project.model_name()}.sql"] = text


def removed_file(project):
    kept = ("dbt_project.yml", "profiles.yml", "packages.yml", "_sources.yml", *SCHEMAS)
    del project.files[project.rng.choice([n for n in project.files if not n.endswith(kept)])]


def moved_model(project):
    name = project.model_file()
    base = project.rng.choice([name.rpartition("/")[2]] * 3 + [f"{project.new_name('m')}.sql"])
    project.files[f"{project.rng.choice(FOLDERS)}/{base}"] = project.files.pop(name)


def changed_reference(project):
    name = project.model_file()
    text = re.sub(r"\{\{ ref\('\w+'\) \}\}", "", project.files[name], count=1)
    project.files[name] = f"{text} {{{{ {project.reference()} }}}}"


def inline_config(project):
    name = project.model_file()
    text = re.sub(r"\{\{ config\(.*?\) \}\}", "", project.files[name], count=1)
    arguments = ", ".join(f"{key}={value!r}" for key, value in project.config().items())
    project.files[name] = f"{{{{ config({arguments}) }}}}{text}"


def jinja(project):
    one, other = project.model_name(), project.model_name()
    pieces = [
        f"{{% for m in ['{one}', '{other}'] %}}{{{{ ref(m) }}}}{{% endfor %}}",
        f"{{{{ ref('{one[0]}' ~ '{one[1:]}') }}}}",
        f"{{% if target.name == 'prod' %}}{{{{ ref('{one}') }}}}{{% endif %}}",
        "{{ ref(var('pick')) }}",
        "{{ config(enabled=target.name == 'dev') }}",
        "{{ config(tags=[env_var('CADENCE', 'never')]) }}",
        "{{ config(tags=[target.schema], schema=target.name) }}",
        f"{{{{ config(post_hook=\"{{{{ ref('{one}') }}}}\") }}}}",
        "'{{ target.schema }} {{ run_started_at }}'",
        "{{ context['tag' ~ 'ged']() }}",
        f"{{% set l = [{{'m': '{one}'}}] %}}{{% for x in l | selectattr('m') %}}"
        f"{{% if target.name == 'prod' %}}{{% do x.update(m='{other}') %}}{{% endif %}}"
        "{% endfor %}{{ ref(l[0].m) }}",
        "{{ config(tags=[lookup(env_var, target)]) }}",
        *["{{ tagged() }}", "{{ outer() }}", "{{ routed() }}", "{{ kit.helped() }}"] * 2,
    ]
    project.files[project.model_file()] += " " + project.rng.choice(pieces)


def other_node(project):
    rng, call = project.rng, f"{{{{ {project.reference()} }}}}"
    settings = "target_schema='s', unique_key='id', strategy='check', check_cols='all'"
    block = f"{{% snapshot {rng.choice('ab')}_snap %}}{{{{ config({settings}) }}}}"
    python = f"def model(dbt, session):\n    return dbt.{project.reference()}\n"
    choices = {
        "snapshots/snaps.sql": f"{block} select {rng.random()} {call}{{% endsnapshot %}}",
        "tests/single.sql": f"select {rng.random()} {call}",
        "tests/loose.sql": f"{{{{ ref('m' ~ {rng.randrange(project.count + 2)}) }}}}",
        "analyses/look.sql": f"select 1 {call}",
        "models/scored.py": python,
    }
    name = rng.choice(list(choices))
    project.files[name] = choices[name]


def entry_config(project):
    project.entry()["config"] = project.config()


def entry_hook(project):
    space, name = project.rng.choice(" \t\n"), project.rng.choice(["inner", "outer"])
    meta = {"limit": project.rng.choice([1.5, float("inf")])}
    project.entry()["config"] = {"post_hook": f"{{{{{space}{name}() }}}}", "meta": meta}


def entry_tests(project):
    tests = project.entry()["columns"][0][project.tests_key]
    if tests and project.rng.random() < 0.4:
        tests.pop()
    else:
        tests.append(project.test())


def moved_entry(project):
    name, entry = project.rng.choice(project.entries())
    if project.rng.random() < 0.9 and len(project.entries()) > 1:
        project.files[name]["models"].remove(entry)
    if project.rng.random() < 0.6:
        project.files[project.rng.choice(SCHEMAS)]["models"].append(dict(entry))


def versions(project):
    rng = project.rng
    versioned = [entry for _, entry in project.entries() if "versions" in entry]
    entry = rng.choice(versioned) if versioned and rng.random() < 0.7 else project.entry()
    if "versions" in entry and rng.random() < 0.5:
        entry["latest_version"] = rng.choice([1, 2])
        return
    stem = rng.choice([f"{entry['name']}_v2", f"other_v{entry['name']}"])
    project.files[f"{FOLDERS[1]}/{stem}.sql"] = f"select {rng.random()}"
    project.files[f"{FOLDERS[1]}/{entry['name']}_v1.sql"] = "select 1"
    for folder in FOLDERS:
        project.files.pop(f"{folder}/{entry['name']}.sql", None)
    entry["versions"] = [{"v": 1}, {"v": 2, "defined_in": stem}]


def source(project):
    rng, tables = project.rng, project.tables()
    draw = rng.random()
    if draw < 0.35 or not tables:
        tables.append({"name": project.new_name("t")})
    elif draw < 0.45:
        tables.remove(rng.choice(tables))
    elif draw < 0.6:
        project.files["models/_sources.yml"]["sources"][0].update(project.tags())
    elif draw < 0.67:
        limit = {"warn_after": {"count": 1, "period": "day"}}
        rng.choice(tables).update(freshness=rng.choice([limit, None]), loaded_at_field="at")
    elif draw < 0.75:
        rng.choice(tables)["config"] = {"enabled": rng.random() < 0.5}
    else:
        rng.choice(tables)["columns"] = [{"name": "id", project.tests_key: [project.test()]}]


def overridden_source(project):
    if project.rng.random() < 0.4:
        override = {"name": "lent", "overrides": "kit", **project.tags()}
        project.files["models/_override.yml"] = {"sources": [override]}
    else:
        tables = project.files[PACKAGE_SOURCES]["sources"][0]["tables"]
        tables.append({"name": project.new_name("t")})


def exposures(project):
    """Some depend on a metric, where the project has one."""
    listed = []
    for name in project.rng.sample(["sales", "staff", "stock"], project.rng.randint(1, 2)):
        needs = [f"ref('{project.model_name()}')"]
        if name == "sales" and "models/_semantic.yml" in project.files:
            needs.append("metric('total')")
        listed.append({"name": name, "type": "ml", "owner": {"name": "a"}, "depends_on": needs})
    project.files["models/_exposures.yml"] = {"exposures": listed}


def function(project):
    if project.release < (1, 11):
        return
    config = project.rng.choice([project.tags(), project.tags(), {"enabled": False}])
    entry = {"name": "half", "returns": {"data_type": "int"}, "config": config}
    project.files["functions/_functions.yml"] = {"functions": [entry]}
    project.files["functions/half.sql"] = project.rng.choice(["select 1", "{{ ref('m0') }}"])
    project.files[project.model_file()] += " {{ function('half') }}"


def other_entry(project):
    rng, needs = project.rng, [project.reference(), project.reference()]
    exposure = {"name": "board", "type": "dashboard", "owner": {"name": "a"}, "depends_on": needs}
    given = [{"input": needs[0], "rows": []}]
    unit = {"name": "it", "model": project.model_name(), "given": given, "expect": {"rows": []}}
    config = {"unique_key": "id", "strategy": "check", "check_cols": "all", **project.tags()}
    choices = [
        {"exposures": [exposure]},
        {"groups": [{"name": "nobody", "owner": {"name": "b"}}]},
        {"macros": [{"name": "tagged", "description": str(rng.random())}]},
    ]
    if project.release >= (1, 8):
        choices += [{"unit_tests": [unit]}] * 2
    if project.release >= (1, 9):
        choices.append({"snapshots": [{"name": "kept", "relation": needs[0], "config": config}]})
        choices.append({"data_tests": [{"name": "single", "config": project.tags()}]})
    document = rng.choice(choices)
    project.files[f"models/_{next(iter(document))}_more.yml"] = document


def macro(project):
    rng = project.rng
    name = rng.choice(list(MACROS))
    opening, closing = re.findall(r"\{%.*?%\}", MACROS[name])
    bodies = [f"{{{{ config({project.tags()}) }}}}", f"{{{{ {project.reference()} }}}}", "2"]
    project.files[name] = opening + rng.choice([*bodies * 3, "{{ 1 + }}"]) + closing


def new_macro(project):
    tags = f"{{{{ config({project.tags()}) }}}}"
    project.files["macros/new.sql"] = project.rng.choice(
        [
            f"{{% macro duckdb__routed() %}}{tags}{{% endmacro %}}",
            f"{{% macro tagged() %}}{tags}{{% endmacro %}}",
            f"{{% macro unused() %}}{tags}{{% endmacro %}}",
            f"{{% macro default__test_unique(model, column_name) %}}{tags}{{% endmacro %}}",
            "{% macro generate_alias_name(a, node) %}x_{{ a or node.name }}{% endmacro %}",
            "{% macro generate_schema_name(s, node) %}{{ s or 'all' }}{% endmacro %}",
            f"{{% macro postgres__routed() %}}{tags}{{% endmacro %}}",
        ]
    )


def project_file(project):
    project.files["dbt_project.yml"]["models"]["shop"]["staging"] = project.tags()


KINDS = [
    *(sql_text, sql_text, emptied_model, captured_text, seed, description, description, docs),
    *(added_model, added_model, twin_model, removed_file, moved_model, changed_reference),
    *(inline_config, inline_config, jinja, jinja, jinja, other_node, other_node),
    *(entry_config, entry_config, entry_tests, entry_tests, moved_entry, versions, source, source),
    *(other_entry, other_entry, macro, macro, macro, new_macro),
    *(column_meta, entry_hook, overridden_source, exposures, exposures, function),
]
RARE_KINDS = [own_text, project_file]  # these make later shortcuts scarce
