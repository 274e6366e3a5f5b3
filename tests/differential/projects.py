"""Random dbt projects, each with an earlier state of itself.

Every choice is a function of the seed and the choice's name. The earlier state makes a few of
them again, so anything that a project can vary can also be a change for `state:` to find.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml

T = TypeVar("T")

# Names, folders and tags overlap on purpose.
MODELS = (
    *("stg_a", "stg_b", "stg_ab", "base", "int_a", "marts", "Fct_a", "fct_b", "fct.eu", "dim"),
    *("core", "kit", "report", "report_v1", "wide", "last"),
)
FOLDERS = ("", "staging", "staging/core", "marts", "marts/core", "marts/core/deep", "v1.0")
TAGS = ("daily", "Daily", "daily_2", "pii", "core", "a.b", "two words")
CHANGE_RATE = 0.04
PROFILE = {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": ":memory:"}}}


class RandomProject:
    def __init__(self, seed: str, release: str, is_earlier: bool = False) -> None:
        self._seed = seed
        self._release = tuple(map(int, release.split(".")[:2]))
        self._is_earlier = is_earlier
        self._files: dict[str, Any] = {}
        self._inputs: list[str] = []  # what a later node may read, as Jinja calls
        self._ephemeral: set[str] = set()  # the inputs that a semantic model cannot rest on

    def write(self, folder: Path) -> Path:
        self._package()
        self._sources()
        self._seeds()
        self._functions()
        for position, name in enumerate(MODELS):
            if self._chance(f"{name} exists", 0.9):
                self._model(name)
            if position == len(MODELS) // 2:
                self._snapshots()
        self._leaves()
        self._semantic_layer()
        self._settings()
        for name, content in self._files.items():
            text = content if isinstance(content, str) else yaml.safe_dump(content)
            copies = [name, name.replace("local_", "dbt_")] if name.startswith("local_") else [name]
            for path in map(folder.joinpath, copies):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        return folder

    def _random(self, name: str) -> random.Random:
        source = random.Random(f"{self._seed} {name}")
        is_changed = source.random() < CHANGE_RATE and self._is_earlier
        return random.Random(source.random()) if is_changed else source

    def _pick(self, name: str, options: Sequence[T]) -> T:
        return self._random(name).choice(options)

    def _chance(self, name: str, odds: float) -> bool:
        return self._random(name).random() < odds

    def _some(self, name: str, options: Sequence[T], odds: float) -> list[T]:
        return [option for option in options if self._chance(f"{name} {option}", odds)]

    def _keys(self, name: str, odds: float, **options: Sequence[Any]) -> dict[str, Any]:
        chosen = self._some(name, list(options), odds)
        return {key: self._pick(f"{name} {key} is", options[key]) for key in chosen}

    def _parents(self, name: str, counts: Sequence[int]) -> list[str]:
        # Ranked, so that one input more or less leaves most other choices as they were.
        def rank(call: str) -> float:
            return random.Random(f"{self._seed} {name} {call}").random() / (1 + ("ref" in call))

        return sorted(self._inputs, key=rank)[: self._pick(f"{name} parents", counts)]

    def _tags(self, name: str) -> dict[str, Any]:
        tags = self._some(f"{name} tag", TAGS, 0.12)
        return {"tags": tags} if tags else {}

    def _common(self, name: str) -> dict[str, Any]:
        meta = [{"tier": 1}, {"tier": "1"}, {"pii": True}, {"pii": "true", "owner": {"team": "x"}}]
        return self._tags(name) | self._keys(name, 0.25, meta=meta)

    def _select(self, name: str, parents: Sequence[str], config: dict[str, Any]) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in config.items())
        value = self._pick(f"{name} body", ["1", "1", "2", " 1", "{{ outer() }}", "{{ other() }}"])
        head = [f"{{{{ config({settings}) }}}}"] * bool(config)
        reads = [f"-- depends_on: {{{{ {call} }}}}" for call in parents]
        return "\n".join([*head, *reads, f"select {value} as id, current_date as dated\n"])

    def _describe(self, file: str, section: str, entry: dict[str, Any]) -> None:
        self._files.setdefault(file, {"version": 2}).setdefault(section, []).append(entry)

    def _columns(self, name: str, **column: Any) -> list[dict[str, Any]]:
        tests = []
        for test in self._some(f"{name} test", ["unique", "not_null", "relationships"], 0.35):
            key = f"{name} {test}"
            config = self._tags(key) | self._keys(
                key, 0.15, severity=["warn", "ERROR"], enabled=[False], where=["id > 0", "true"]
            )
            arguments = {}
            if test == "relationships":
                arguments = {"to": self._parents(key, [1])[0], "field": "id"}
                arguments = {"arguments": arguments} if self._release >= (1, 10) else arguments
            tests.append({test: {**arguments, "config": config}})
        description = self._pick(f"{name} column", ["", "An id"])
        key = "data_tests" if self._release >= (1, 8) else "tests"
        tags = self._placed(f"{name} column", self._tags(f"{name} column"))
        return [{"name": "id", "description": description, key: tests, **tags, **column}]

    def _placed(self, name: str, fields: dict[str, Any]) -> dict[str, Any]:
        """Fields that dbt 1.10 moved under `config`, and that dbt 2 takes only there."""
        is_moved = self._release >= (1, 10) and self._chance(f"{name} moved", 0.5)
        return {"config": fields} if is_moved or self._release >= (2, 0) else fields

    def _package(self) -> None:
        root = "local_packages/kit"
        self._files["packages.yml"] = {"packages": [{"local": root}]}
        self._files[f"{root}/dbt_project.yml"] = {"name": "kit", "version": "1.0.0"}
        for name in ("kit_days", "stg_kit"):
            folder = f"{root}/models/{self._pick(f'{name} folder', ['staging', 'only_kit'])}"
            self._files[f"{folder}/{name}.sql"] = "select 1 as id"
            self._inputs.append(f"ref('kit', '{name}')")
            entry = {"name": name, "config": self._common(name), "columns": self._columns(name)}
            self._describe(f"{folder}/_schema.yml", "models", entry)

    def _sources(self) -> None:
        limits = [{"warn_after": {"count": count, "period": "day"}} for count in (1, 2)]
        for source in ("raw", "core"):
            tables = []
            for table in self._some(source, ["a", "raw", "stg_b"], 0.8):
                name = f"{source} {table} table"
                fields = self._tags(name) | self._keys(name, 0.6, freshness=limits)
                fields |= self._keys(name, 0.8, loaded_at_field=["dated", "dated", "id"])
                entry = self._placed(name, fields) | self._keys(name, 0.4, identifier=["x", "y"])
                if self._chance(f"{name} enabled", 0.9):
                    self._inputs.append(f"source('{source}', '{table}')")
                else:
                    entry.setdefault("config", {})["enabled"] = False
                tables.append({"name": table, "columns": self._columns(name), **entry})
            schemas = ["main", "{{ 'main' }}", "other"]
            entry = self._placed(source, self._tags(source)) | {"name": source, "tables": tables}
            entry |= self._keys(source, 0.7, schema=schemas)
            self._describe(f"models/staging/_{source}.yml", "sources", entry)

    def _seeds(self) -> None:
        for path in self._some("seed", ["codes", "staging/rates"], 0.8):
            name = path.rpartition("/")[2]
            self._files[f"seeds/{path}.csv"] = self._pick(name, ["id\n1\n", "id\n2\n", "id\n1"])
            self._inputs.append(f"ref('{name}')")
            entry = {"name": name, "config": self._common(name), "columns": self._columns(name)}
            self._describe("seeds/_schema.yml", "seeds", entry)

    def _functions(self) -> None:
        if not (1, 11) <= self._release < (2, 0):
            return
        for name in self._some("function", ["double", "stg_fn"], 0.7):
            reads = [f"-- {{{{ {call} }}}}\n" for call in self._parents(name, [0, 1])]
            body = self._pick(f"{name} body", ["x * 2", "x + x"])
            self._files[f"functions/{name}.sql"] = "".join(reads) + body
            argument, returned = (self._pick(f"{name} {n}", ["int", "bigint"]) for n in "ar")
            entry = {
                "name": name,
                "config": self._common(name),
                "arguments": [{"name": "x", "data_type": argument}],
                "returns": {"data_type": returned},
            }
            self._describe("functions/_schema.yml", "functions", entry)

    def _model(self, name: str) -> None:
        folder = f"models/{self._pick(f'{name} folder', FOLDERS)}"
        schema = self._pick(f"{name} schema", ["models/_schema.yml", f"{folder}/_own.yml"])
        kind = self._pick(
            f"{name} kind",
            [*["plain"] * 7, "empty", "disabled", "contract", *["versioned"] * name.isalpha() * 4],
        )
        parents = self._parents(name, [0, 1, 1, 1, 2, 2, 3]) * (kind != "empty")
        materialized = ["table", "view", "incremental", "ephemeral"]
        inline = self._keys(f"{name} inline", 0.4, materialized=materialized)
        inline |= self._tags(f"{name} inline")
        inline |= self._keys(name, 0.15, schema=["x", "y"], unique_key=["id", ["id", "dated"]])
        docs = [{"relation": True}, {"columns": True}]
        config = self._common(name) | self._keys(
            name, 0.3, group=["money", "more"], persist_docs=docs, access=["public", "protected"]
        )
        entry = {"name": name, "config": config} | self._keys(name, 0.5, description=["A", "B"])
        entry |= self._keys(name, 0.1, deprecation_date=["2998-01-01", "2999-01-01"])
        if kind == "disabled":
            (inline if self._chance(f"{name} off", 0.5) else config)["enabled"] = False
        if kind == "contract":
            config["contract"], inline["materialized"] = {"enforced": True}, "table"
        if inline.get("materialized") == "ephemeral":
            config.pop("access", None)
            self._ephemeral |= {f"ref('{name}')", f"ref('{name}', v=2)"}
        calls = [f"function('{f.stem}')" for f in map(Path, self._files) if _is_function(f)]
        calls = self._some(f"{name} calls", calls, 0.15)
        code = "\n" if kind == "empty" else self._select(name, parents + calls, inline)
        entry["columns"] = self._columns(
            name, data_type=self._pick(f"{name} type", ["int", "text"])
        )
        if kind == "versioned" and f"{name}_v1" not in MODELS:
            versions = self._pick(f"{name} versions", [[1, 2], [1, 2, 10], [2, 3]])
            entry["versions"] = [{"v": version} for version in versions]
            entry |= self._keys(name, 0.7, latest_version=versions)
            self._files |= {f"{folder}/{name}_v{version}.sql": code for version in versions}
            self._inputs.append(f"ref('{name}', v=2)")
        else:
            self._files[f"{folder}/{name}.sql"] = code
        self._describe(schema.replace("//", "/"), "models", entry)
        if kind != "disabled":
            self._inputs.append(f"ref('{name}')")
            self._unit_test(name, parents)

    def _unit_test(self, model: str, parents: Sequence[str]) -> None:
        if self._release < (1, 8) or not self._chance(f"{model} unit", 0.3):
            return
        name = f"unit_{model.replace('.', '_')}"
        config = self._common(name)
        if self._release >= (1, 9):
            config |= self._keys(name, 0.15, enabled=[False])
        entry = {
            "name": name,
            "model": model,
            "config": config,
            "given": [{"input": call, "rows": []} for call in parents],
            "expect": {"rows": [{"id": self._pick(f"{name} rows", [1, 2])}]},
        }
        self._describe("models/marts/_unit.yml", "unit_tests", entry)

    def _snapshots(self) -> None:
        for name in self._some("snapshot", ["history", "stg_history"], 0.7):
            config = {"target_schema": "past", "unique_key": "id", "strategy": "check"}
            config |= {"check_cols": self._pick(f"{name} cols", ["all", ["id"]])} | self._tags(name)
            code = self._select(name, self._parents(name, [1, 2]), config)
            block = f"{{% snapshot {name} %}}\n{code}{{% endsnapshot %}}\n"
            self._files[f"snapshots/{self._pick(f'{name} file', [name, f'old/{name}_x'])}.sql"] = (
                block
            )
            self._inputs.append(f"ref('{name}')")
            self._describe(
                "snapshots/_schema.yml", "snapshots", {"name": name, "columns": self._columns(name)}
            )

    def _leaves(self) -> None:
        tests = [f"tests/{name}" for name in ("check_a", "check_b", "marts/sums", "core/stg_check")]
        for path in self._some("leaf", [*tests, "analyses/study", "analyses/marts/adhoc"], 0.8):
            parents = self._parents(path, [0, 1, 2, 2, 3])
            self._files[f"{path}.sql"] = self._select(path, parents, self._tags(path))
        for name in self._some("exposure", ["board", "stg_app"], 0.8):
            entry = {
                "name": name,
                "type": self._pick(f"{name} type", ["dashboard", "ml"]),
                "owner": {"name": self._pick(f"{name} owner", ["A", "B"])},
                "depends_on": self._parents(name, [1, 2]),
                **self._placed(name, self._common(name)),
                **self._keys(name, 0.5, maturity=["low", "high"], description=["A", "B"]),
            }
            self._describe("models/marts/_exposures.yml", "exposures", entry)

    def _semantic_layer(self) -> None:
        if not self._chance("semantic", 0.7):
            return

        def add(section: str, name: str, **fields: Any) -> None:
            config = self._keys(name, 0.3, group=["money", "more"])
            if section != "semantic_models" and self._release >= (1, 10):
                config |= self._tags(name)
            fields |= self._keys(name, 0.6, description=["A", "B"])
            label = self._pick(f"{name} label", [name, name.title()])
            entry = {"name": name, "label": label, "config": config, **fields}
            self._describe("models/marts/core/_semantic.yml", section, entry)

        self._files["models/metricflow_time_spine.sql"] = "select current_date as date_day"
        day = {"name": "dated", "type": "time", "type_params": {"time_granularity": "day"}}
        add(
            "semantic_models",
            "sales",
            model=[c for c in self._inputs if c.startswith("ref") and c not in self._ephemeral][-1],
            defaults={"agg_time_dimension": "dated"},
            entities=[{"name": "id", "type": "primary"}],
            dimensions=[day],
            measures=[{"name": n, "agg": self._pick(n, ["sum", "max"])} for n in ("gross", "net")],
        )
        measure = self._pick("measure", ["gross", "net"])
        filters = self._keys("total", 0.5, filter=["1 = 1", "2 = 2"])
        add("metrics", "total", type="simple", type_params={"measure": measure}, **filters)
        derived = {"expr": self._pick("expr", ["total * 2", "2 * total"]), "metrics": ["total"]}
        add("metrics", "twice", type="derived", type_params=derived)
        export = {"name": "out", "config": {"export_as": self._pick("export", ["table", "view"])}}
        metrics = self._pick("saved metrics", [["total"], ["twice"]])
        add("saved_queries", "saved", query_params={"metrics": metrics}, exports=[export])

    def _settings(self) -> None:
        def inherited(name: str) -> dict[str, Any]:
            config = self._common(name) | self._keys(name, 0.5, materialized=["table", "view"])
            return {f"+{key}": value for key, value in config.items()}

        for group in ("money", "more"):
            self._describe("models/_groups.yml", "groups", {"name": group, "owner": {"name": "A"}})
        bodies = {name: self._pick(f"macro {name}", "123") for name in ("inner", "other")}
        self._files["macros/all.sql"] = "\n".join(
            f"{{% macro {name}() %}}{body}{{% endmacro %}}"
            for name, body in {**bodies, "outer": "{{ inner() }}"}.items()
        )
        marts = inherited("marts folder") | {"core": inherited("core folder")}
        flags = self._keys("flags", 0.2, indirect_selection=["cautious", "buildable", "empty"])
        if self._release >= (1, 9):
            unrendered = {"state_modified_compare_more_unrendered_values": [True, False]}
            flags |= self._keys("flags", 0.4, **unrendered)
        self._files["profiles.yml"] = {"shop": PROFILE}
        self._files["dbt_project.yml"] = {
            "name": "shop",
            "version": "1.0.0",
            "profile": "shop",
            "flags": flags,
            "on-run-end": self._some("hook", ["select 1", "select 2"], 0.5),
            "models": {"shop": {"staging": inherited("staging folder"), "marts": marts}},
        }


def _is_function(file: Path) -> bool:
    return file.parts[0] == "functions" and file.suffix == ".sql"
