"""The deployments in the repository's prefect.yaml files, whatever those are called."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import Entries, Value, WrittenText
from pytest_selectors.jobs.python.options import TaskOptions, options_of
from pytest_selectors.support.yamlfile import Yaml

_TEMPLATE = re.compile(r"\{\{\s*(?:\$|prefect\.variables\.)?(.*?)\s*\}\}")


class DeploymentEntry(Struct, frozen=True):
    """One deployment, and the variable of a Python file that holds its flow."""

    name: str
    written: Yaml
    file: Path | None  # None if the repository does not have it
    variable: str
    paths: tuple[str, ...]  # how that file's path may end
    revision: str = ""  # the branch or commit that its worker clones, if the file says

    def settings(self, state: PythonState) -> TaskOptions:
        return options_of(state, _value_of(state, self.written))


@disk.remembered
def entries_under(root: Path) -> list[DeploymentEntry]:
    entries = []
    for name in disk.yaml_files_with(root, "entrypoint:"):
        if disk.is_ignored(name, root):
            continue
        for written, document in _deployments_in(Path(name)):
            entrypoint = written.get("entrypoint")
            if entrypoint and entrypoint.text:
                entry = _entry(written, entrypoint.text, Path(name).parent, root)
                pull = written.get("pull") or document.get("pull")
                entries.append(replace(entry, revision=_revision(pull) if pull else ""))
    return entries


def require_readable(file: Path, root: Path) -> None:
    """A broken prefect.yaml above a flow's file must not pass for one with no deployment."""
    for folder in file.parents:
        if folder.is_relative_to(root) and disk.is_file(folder / "prefect.yaml"):
            disk.load_yaml(folder / "prefect.yaml")


def _deployments_in(file: Path) -> list[tuple[Yaml, Yaml]]:
    """Each with the document that it is in."""
    try:
        documents = disk.load_yaml(file)
    except SelectorsError:  # as a template for new flows is
        return []
    found = []
    for document in documents:
        if deployments := document.get("deployments"):
            found += [(one, document) for one in deployments.items()]
        elif document.get("flow_name"):  # as Prefect 2's `deployment build` writes one
            found.append((document, document))
    return found


def _revision(pull: Yaml) -> str:
    for step in pull.items():
        clone = step.get("prefect.deployments.steps.git_clone")
        named = clone and (clone.get("commit_sha") or clone.get("branch"))
        if named and "{{" not in named.text:
            return named.text
    return ""


def _entry(written: Yaml, entrypoint: str, folder: Path, root: Path) -> DeploymentEntry:
    """`prefect deploy` may be run in the file's own folder, or in any above it."""
    where, _, variable = entrypoint.rpartition(":" if ":" in entrypoint else ".")
    paths: tuple[str, ...] = (f"/{os.path.normpath(where)}",)
    if not where.endswith(".py"):
        module = where.replace(".", "/")
        paths = (f"/{module}.py", f"/{module}/__init__.py", f"/src/{module}.py")
    files = []
    for start in (folder, *folder.parents):
        if start.is_relative_to(root):
            files += [Path(os.path.normpath(f"{start}{path}")) for path in paths]
    name = written.get("name")
    file = next(filter(disk.is_file, files), None)
    return DeploymentEntry(name.text if name else "", written, file, variable, paths)


def _value_of(state: PythonState, written: Yaml) -> Value:
    """`prefect deploy` fills each {{ template }} from its variables, blocks and steps."""
    if written.is_mapping:
        fields = written.fields().items()
        return state.box(Entries({key: _value_of(state, value) for key, value in fields}))
    if written.is_list:
        return state.box(tuple(_value_of(state, item) for item in written.items()))
    whole = _TEMPLATE.fullmatch(written.text.strip())
    if whole and "{{" not in whole[1]:
        return state.setting(whole[1])
    plain = written.plain()
    if plain is None or isinstance(plain, int | float):
        return plain
    text = WrittenText(_TEMPLATE.sub(lambda key: state.text(state.setting(key[1])), written.text))
    text.at, text.lines = written.at, 1
    return text
