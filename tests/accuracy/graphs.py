"""The graphs that the recorded answers are about, so that checking them needs no dbt.

Each is a manifest.json of one release, without what is large, local or new on every parse.
`python -m tests.accuracy.graphs` writes them again, with the tools in SELECTORS_TOOLS.
"""

import functools
import gzip
import json
import tempfile
from pathlib import Path

from pytest_selectors.dbt.parse import given_manifest
from tests import tools
from tests.differential import live

FOLDER = Path(__file__).parents[1] / "answers" / "graphs"
PROJECTS = {
    "1.7.20": ["sink_17", "sink_17+nightly", "sink_17_prev"],
    "1.9.11": ["sink_legacy", "sink_legacy+nightly", "sink_legacy_prev"],
    "1.11.17": ["sink", "sink+nightly", "sink_prev"],
    "1.12.8": ["sink", "sink+nightly", "sink_prev", "ferry", "ferry+prod", "ferry_default"],
}
# After a "+" stand the flags that the project was parsed with.
FLAGS = {"": (), "nightly": ("--vars", "{tier: nightly}"), "prod": ("--target", "prod")}
# These differ only in their selectors.yml.
SAME_GRAPH = dict.fromkeys(["ferry_dupkey", "ferry_dupname", "ferry_sibling"], "ferry_default")
_METADATA = ("dbt_schema_version", "dbt_version", "project_name", "adapter_type")
_UNREAD_SECTIONS = ("docs", "parent_map", "child_map", "group_map", "selectors")
_UNREAD_FIELDS = ("created_at", "root_path", "build_path", "compiled_path")


def recorded(project, version):
    file = FOLDER / f"{SAME_GRAPH.get(project, project)}-{version}.json.gz"
    return json.loads(gzip.decompress(file.read_bytes()))


def restore(project, version, into, as_version=None):
    """Copies a project, and gives it target/manifest.json as if dbt had parsed it."""
    manifest = recorded(project, version)
    manifest["metadata"]["dbt_version"] = as_version or version
    folder = tools.copy_project(project.partition("+")[0], into)
    (folder / "target").mkdir()
    (folder / "target" / "manifest.json").write_text(json.dumps(manifest))
    _trusted_folders().add(folder.resolve())
    return folder


@functools.cache
def _trusted_folders():
    """These graphs depend on their contexts, so the product would want a dbt to check them."""
    folders, trust_in = set(), given_manifest.trust_in

    def trusting(path, *others):
        is_restored = path.resolve().parents[1] in folders
        return given_manifest.Trust() if is_restored else trust_in(path, *others)

    given_manifest.trust_in = trusting
    return folders


def graph_for(project, version, words):
    """The name of the recorded graph that a call with these words sees."""
    for name, flags in FLAGS.items():
        if f"{project}+{name}" in PROJECTS[version] and set(flags) <= set(words):
            return f"{project}+{name}"
    return project


def parsed_now(version, into):
    """The reduced manifest of each of a release's projects, from the real dbt."""
    manifests = {}
    with live.planning(tools.dbt(tools.minor_of(version))) as dbt:
        for project in PROJECTS[version]:
            name, _, flags = project.partition("+")
            folder = tools.copy_project(name, into / flags)
            dbt.parse(folder, *FLAGS[flags])
            manifests[project] = _reduced(json.loads((folder / "target/manifest.json").read_text()))
            assert str(into) not in json.dumps(manifests[project])
    return manifests


def _reduced(manifest):
    manifest["metadata"] = {key: manifest["metadata"][key] for key in _METADATA}
    for section in _UNREAD_SECTIONS:
        del manifest[section]
    packages = {node["package_name"] for node in manifest["nodes"].values()}
    macros = manifest["macros"].items()  # most are dbt's own
    manifest["macros"] = {id: macro for id, macro in macros if macro["package_name"] in packages}
    return _steady(manifest)


def _steady(value, key=None):
    """Without the fields that vary, and with the lists that dbt makes from sets in order."""
    if isinstance(value, dict):
        return {k: _steady(v, k) for k, v in value.items() if k not in _UNREAD_FIELDS}
    if isinstance(value, list):
        items = [_steady(item) for item in value]
        return sorted(items, key=repr) if key in ("tags", "macros", "primary_key") else items
    return value


def main():
    for version in PROJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            for project, manifest in parsed_now(version, Path(scratch)).items():
                text = json.dumps(manifest, indent=1, sort_keys=True)
                file = FOLDER / f"{project}-{version}.json.gz"
                file.write_bytes(gzip.compress(text.encode(), mtime=0))
                print(file.name)


if __name__ == "__main__":
    main()
