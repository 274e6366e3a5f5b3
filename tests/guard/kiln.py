"""A dbt project whose manifest is written here, so that pytest runs in this process with no dbt."""

import json
import subprocess

import pytest

from pytest_selectors import cli
from tests.repo import Finished, write

SPEC = "selector_tests/project.selectors.yml"
LOCK = "selector_tests/project.selectors.lock"
METADATA = {
    "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
    "dbt_version": "1.11.17",
    "adapter_type": "duckdb",
}


class Kiln:
    def __init__(self, folder, capsys):
        self.folder = folder
        self.project = "kiln"
        self._capsys = capsys
        self._nodes = {}
        (folder / ".git").mkdir()
        self.write("pytest.ini", "[pytest]\n")
        self.write("profiles.yml", "kiln: {target: prod, outputs: {prod: {type: duckdb}}}")
        self.spec("guard: true")

    def write(self, name, text):
        return write(self.folder / name, text)

    def read(self, name):
        return (self.folder / name).read_text()

    def spec(self, text):
        self.write(SPEC, f"manifest: ../models/graph.json\n{text}\n")
        return self

    def model(self, name, *parents, materialized="table", tags=(), folder="", **config):
        config |= {"materialized": materialized, "tags": list(tags)}
        refs = "".join(f"-- {{{{ ref('{parent}') }}}}\n" for parent in parents)
        code = f"{{{{ config(**{config}) }}}}\n{refs}select 1\n"
        self._add("model", name, parents, config, code, folder)

    def test(self, name, *parents, tags=(), **config):
        self._add("test", name, parents, {"tags": list(tags), **config}, "select 1\n")

    def source(self, name):
        self._add("source", name, (), {"tags": []}, "")

    def delete(self, name):
        (self.folder / self._nodes.pop(name)["original_file_path"]).unlink()

    def selectors(self, default=None, **definitions):
        listed = [
            {"name": name, "definition": definition, "default": name == default}
            for name, definition in definitions.items()
        ]
        self.write("selectors.yml", json.dumps({"selectors": listed}, indent=1))

    def job(self, name, *commands, cron="0 2 * * *", on=None, file=None):
        on = on or f'{{schedule: [{{cron: "{cron}"}}]}}'
        lines = [f"on: {on}", "jobs:", f"  {name}:", "    runs-on: ubuntu-latest", "    steps:"]
        for command in commands:
            lines.append(f"      - {command if command[0] == '{' else f'run: {command}'}")
        self.write(f".github/workflows/{file or name}.yml", "\n".join(lines) + "\n")

    def remove_job(self, name):
        (self.folder / f".github/workflows/{name}.yml").unlink()

    def pytest(self, *arguments):
        self.save()
        plugins = ["-p", "pytest_selectors.plugin", *(["-p", "xdist"] if "-n" in arguments else [])]
        status = pytest.main(
            ["-q", "--capture=sys", "-p", "no:cacheprovider", *plugins, *arguments]
        )
        return Finished(int(status), *self._capsys.readouterr())

    def cli(self, *arguments):
        self.save()
        status = cli.main([*arguments, "--manifest", "models/graph.json"])
        return Finished(status, *self._capsys.readouterr())

    def accept(self):
        self.pytest("--selectors-update").passes()
        self.pytest().passes()
        return self

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    def commit(self):
        self.save()
        if not (self.folder / ".git" / "HEAD").exists():
            self.git("init", "-b", "main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", "change")
        return self

    def save(self):
        self.write("dbt_project.yml", f"name: {self.project}\nprofile: kiln\n")
        manifest = {"metadata": METADATA | {"project_name": self.project}}
        manifest |= {"nodes": {}, "sources": {}, "disabled": {}}
        for name, node in self._nodes.items():
            id, parents = self._id(name), list(map(self._id, node["parents"]))
            entry = node | {"unique_id": id, "package_name": self.project}
            entry |= {"fqn": [self.project, name], "depends_on": {"nodes": parents}}
            if not node["config"].get("enabled", True):
                manifest["disabled"][id] = [entry | {"depends_on": {}}]
            else:
                manifest["sources" if id.startswith("source") else "nodes"][id] = entry
        self.write("models/graph.json", json.dumps(manifest))

    def _id(self, name):
        kind = self._nodes[name]["resource_type"]
        return f"{kind}.{self.project}.{'raw.' * (kind == 'source')}{name}"

    def _add(self, kind, name, parents, config, code, folder=""):
        file = f"models/{name}.yml" if kind == "source" else f"{folder or kind + 's'}/{name}.sql"
        self.write(file, code)
        node = {"name": name, "resource_type": kind, "original_file_path": file, "raw_code": code}
        self._nodes[name] = node | {"config": config, "tags": config["tags"], "parents": parents}
        if kind == "source":
            freshness = {"error_after": {"count": 1, "period": "day"}}
            self._nodes[name] |= {
                "source_name": "raw",
                "freshness": freshness,
                "loaded_at_field": "t",
            }
