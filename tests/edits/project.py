"""A small random dbt project, held as data so that edits can change it."""

import shutil

import yaml

FOLDERS = ("models/staging", "models/marts", "models/marts/deep")
SCHEMAS = ("models/staging/_s.yml", "models/marts/_m.yml", "models/_top.yml")
TAGS = ("daily", "hourly", "pii")
PACKAGE = "dbt_packages/kit"
PACKAGE_SOURCES = f"{PACKAGE}/models/_sources.yml"
PROFILES = {
    "shop": {
        "target": "dev",
        "outputs": {
            name: {"type": "duckdb", "path": ":memory:", "schema": name} for name in ("dev", "prod")
        },
    }
}
MACROS = {
    "macros/tagging.sql": "{% macro tagged() %}{{ config(tags=['daily']) }}{% endmacro %}",
    "macros/outer.sql": "{% macro outer() %}{{ inner() }}{% endmacro %}",
    "macros/inner.sql": "{% macro inner() %}{{ ref('m0') }}{% endmacro %}",
    "macros/routed.sql": "{% macro routed() %}{{ adapter.dispatch('routed')() }}{% endmacro %}",
    "macros/routes.sql": "{% macro default__routed() %}1{% endmacro %}",
    "tests/generic/sane.sql": "{% test sane(model, column_name) %}select 1{% endtest %}",
    f"{PACKAGE}/macros/kit.sql": "{% macro helped() %}1{% endmacro %}",
}
LOOKUP = "{% macro lookup(get, of) %}{{ return(get('CADENCE', 'no') ~ of.name) }}{% endmacro %}"
SEMANTIC_MODEL = {
    "name": "facts",
    "model": "ref('m1')",
    "defaults": {"agg_time_dimension": "seen"},
    "entities": [{"name": "id", "type": "primary"}],
    "dimensions": [{"name": "seen", "type": "time", "type_params": {"time_granularity": "day"}}],
    "measures": [{"name": "counted", "agg": "sum", "expr": "1"}],
}
SEMANTIC_LAYER = {
    "semantic_models": [SEMANTIC_MODEL],
    "metrics": [
        {"name": "total", "label": "All", "type": "simple", "type_params": {"measure": "counted"}}
    ],
}


class Project:
    """`files` holds text, or the data of a YAML file. Models refer only to lower numbers."""

    def __init__(self, rng, release):
        self.rng, self.release = rng, release
        self.count = 0
        self.tests_key = "data_tests" if release >= (1, 8) else "tests"
        self.files = {
            "dbt_project.yml": {
                "name": "shop",
                "profile": "shop",
                "vars": {"pick": "m0", "switch": True},
                "on-run-end": ["select 1 from {{ ref('m0') }}"],
                "models": {"shop": {"marts": {"+tags": ["mart"], "deep": {"+schema": "deep"}}}},
            },
            "profiles.yml": PROFILES,
            "packages.yml": {"packages": [{"local": PACKAGE}]},
            f"{PACKAGE}/dbt_project.yml": {"name": "kit"},
            f"{PACKAGE}/models/calendar.sql": "select 1",
            PACKAGE_SOURCES: {"sources": [{"name": "lent", "tables": [{"name": "first"}]}]},
            "models/docs.md": "{% docs known %}Text.{% enddocs %}",
            "models/_groups.yml": {"groups": [{"name": "money", "owner": {"name": "a"}}]},
            "models/_sources.yml": {"sources": [{"name": "raw", "tables": [{"name": "t0"}]}]},
            "macros/lookup.sql": LOOKUP,
            "seeds/codes.csv": "id\n1\n",
            **{name: {"version": 2, "models": []} for name in SCHEMAS},
            **MACROS,
        }
        for _ in range(12):
            self.add_model()
        for name in rng.sample(self.model_names(), 6):
            self.entry(name)["columns"][0][self.tests_key].append(self.test())
        if rng.random() < 0.5:
            self.files["models/staging/by_target.sql"] = "{{ config(tags=target.name) }} select 1"
        if rng.random() < 0.5:
            self.files["models/_semantic.yml"] = SEMANTIC_LAYER
            self.files["models/metricflow_time_spine.sql"] = "select 1 as date_day"

    def write(self, folder):
        shutil.rmtree(folder, ignore_errors=True)
        for name, content in self.files.items():
            text = content if isinstance(content, str | bytes) else yaml.safe_dump(content)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def new_name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count - 1}"

    def add_model(self):
        parents = [self.reference() for _ in range(self.rng.randint(0, 2)) if self.count]
        body = " ".join(f"from {{{{ {parent} }}}}" for parent in parents)
        self.files[f"{self.rng.choice(FOLDERS)}/{self.new_name('m')}.sql"] = f"select 1 {body}"

    def model_files(self):
        return [name for name in self.files if "models/" in name and name.endswith(".sql")]

    def model_file(self):
        return self.rng.choice(self.model_files())

    def model_names(self):
        stems = (name.rpartition("/")[2].removesuffix(".sql") for name in self.model_files())
        return sorted({stem.partition("_v")[0] for stem in stems})

    def model_name(self):
        return self.rng.choice(self.model_names())

    def tables(self):
        return self.files["models/_sources.yml"]["sources"][0]["tables"]

    def reference(self):
        draw = self.rng.random()
        if draw < 0.15 and self.tables():
            return f"source('raw', '{self.rng.choice(self.tables())['name']}')"
        if draw > 0.9 and "functions/half.sql" in self.files:
            return "function('half')"
        return "ref('codes')" if draw < 0.22 else f"ref('{self.model_name()}')"

    def entries(self):
        return [(name, entry) for name in SCHEMAS for entry in self.files[name]["models"]]

    def entry(self, model=None):
        """A model's entry, which is added if it has none."""
        model = model or self.model_name()
        for _, entry in self.entries():
            if entry["name"] == model:
                return entry
        entry = {"name": model, "columns": [{"name": "id", self.tests_key: []}]}
        self.files[self.rng.choice(SCHEMAS)]["models"].append(entry)
        return entry

    def test(self):
        name = self.rng.choice(["unique", "not_null", "sane", "relationships", "relationships"])
        body = {"to": self.reference(), "field": "id"} if name == "relationships" else {}
        if body and self.release >= (1, 11):
            body = {"arguments": body}
        if self.rng.random() < 0.4:
            body["config"] = self.rng.choice(
                [self.tags(), {"enabled": False}, {"severity": "warn"}]
            )
        return {name: body} if body else name

    def tags(self):
        return {"tags": self.rng.sample(TAGS, self.rng.randint(1, 2))}

    def config(self):
        return self.rng.choice(
            [
                *[self.tags()] * 3,
                {"enabled": False},
                {"enabled": True},
                {"materialized": self.rng.choice(["table", "ephemeral", "incremental"])},
                {"alias": self.rng.choice(["shared", self.model_name()])},
                {"alias": "shared", "schema": self.rng.choice(TAGS)},
                {"group": self.rng.choice(["money", "money", "nobody"])},
                {"group": "money", "access": "private"},
                {"access": "public"},
                {"full_refresh": self.rng.random() < 0.5},
                {"meta": {"owner": self.rng.choice(TAGS)}},
            ]
        )
