"""A resource as each of the repository's Kustomize overlays deploys it."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError, shown
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.formats.common import merging
from pytest_selectors.jobs.formats.common.values import (
    fields,
    flattened,
    is_true,
    listed,
    start,
    text,
    texts,
)
from pytest_selectors.jobs.formats.common.yaml_format import (
    documents_in_repository,
    load_documents,
    root_of,
)
from pytest_selectors.support import yamlfile
from pytest_selectors.support.yamlfile import Yaml

FILE_NAMES = ("kustomization.yaml", "kustomization.yml")
_PATCH_KEYS = ("patchesStrategicMerge", "patches", "patchesJson6902")
_KEYS = """
    apiVersion kind metadata resources bases components namespace namePrefix nameSuffix labels
    commonLabels commonAnnotations images replicas configMapGenerator secretGenerator crds
    generatorOptions generators helmCharts helmGlobals buildMetadata sortOptions
""".split()
_KEYS += _PATCH_KEYS
_BY_NAME = merging.by_key(("name",))


class DeployedResource(Struct, frozen=True):
    """A resource with the patches of one overlay, or as it is written."""

    file: str  # that it is first written in
    resource: Yaml
    beside: list[Yaml]  # the documents whose ConfigMaps it is known to get
    overlay: str = ""  # the overlay's folder, from the root of the repository
    taken_by: tuple[Path, ...] = ()  # the folders of that overlay and of those under it
    is_applied: bool = True
    is_renamed: bool = False  # by a prefix or a suffix
    unread: tuple[Yaml, ...] = ()  # changes that may reach it, and that are not modelled

    def with_unread(self, change: Yaml) -> DeployedResource:
        return replace(self, unread=(*self.unread, change))

    @property
    def is_running(self) -> bool:
        """A change that is not read may lift `suspend`."""
        is_suspended = is_true(self.resource.get("spec", "suspend")) and not self.unread
        return self.is_applied and not is_suspended


def name_of(resource: Yaml) -> str:
    name = resource.get("metadata", "name") or resource.get("metadata", "generateName")
    return text(name or resource.get("kind")) or "unnamed"


def deployments(resource: Yaml, documents: list[Yaml]) -> list[DeployedResource]:
    """A file that the kustomization in its own folder leaves out is not applied."""
    written, file = DeployedResource(resource.file, resource, documents), Path(resource.file)
    if resource.get("spec") is None or is_overlay(file):
        return [written]
    all_found = _kustomizations(root_of(file))
    found = _deployed_from(file, written, all_found, ())
    found = found or [replace(written, is_applied=file.parent not in all_found)]
    return [_with_gitops_patches(deployed) for deployed in found]


def is_overlay(file: Path) -> bool:
    """Whether a file is a kustomization or one of its patches, and so no resource by itself."""
    if file.name in FILE_NAMES:
        return True
    for folder, kustomization in _kustomizations(root_of(file)).items():
        for entry in _patch_entries(kustomization):
            if _path(folder, text(entry.get("path") or entry)) == file:
                return True
    return False


def _path(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name))


@disk.remembered
def _kustomizations(root: Path) -> dict[Path, Yaml]:
    found = {}
    for folder, names in disk.walk(root):
        for name in set(FILE_NAMES).intersection(names):
            if not disk.is_ignored(Path(folder, name), root):
                with suppress(SelectorsError):  # Kustomize cannot build it either
                    found[Path(folder)] = load_documents(Path(folder, name))[0]
    return found


def _deployed_from(
    source: Path, deployed: DeployedResource, all_found: dict[Path, Yaml], seen: tuple[Path, ...]
) -> list[DeployedResource]:
    """The resource as it leaves each last overlay above `source`, a file or a folder."""
    found = []
    for folder, kustomization in all_found.items():
        taken = texts(kustomization.get("resources")) + texts(kustomization.get("bases"))
        if folder in seen or source not in [_path(folder, name) for name in taken]:
            continue
        changed = replace(deployed, overlay=shown(folder, root_of(Path(deployed.file))))
        changed = replace(changed, taken_by=(*seen, folder))
        for name in texts(kustomization.get("components")):
            component = all_found.get(_path(folder, name))
            if component is None:
                changed = changed.with_unread(kustomization)
            else:
                changed = _changed(changed, component)
        changed = _changed(changed, kustomization)
        found += _deployed_from(folder, changed, all_found, (*seen, folder)) or [changed]
    return found


def _with_gitops_patches(deployed: DeployedResource) -> DeployedResource:
    """Flux and Argo CD patch what they deploy. The files do not prove which cluster gets what."""
    root = root_of(Path(deployed.file))
    for path, settings in _gitops_settings(root):
        folder = _path(root, path.lstrip("/"))
        sources = [Path(deployed.file), *deployed.taken_by]
        if disk.is_dir(folder) and not any(source.is_relative_to(folder) for source in sources):
            continue
        for component in listed(settings.get("components")):
            deployed = deployed.with_unread(component)
        for entry in _patch_entries(settings):
            try:
                results = [_with_patch(deployed, entry, patch) for patch in _patches(entry)]
            except SelectorsError:  # as for a patch that is a template
                results = [deployed.with_unread(entry)]
            if any(not result.beside for result in results):
                deployed = replace(deployed, beside=[])
            if any(differs(result, deployed) for result in results):
                deployed = deployed.with_unread(entry)
    return deployed


@disk.remembered
def _gitops_settings(root: Path) -> list[tuple[str, Yaml]]:
    """The Kustomize settings of Flux and Argo CD, each with the path that they are for."""
    found = []
    for document in documents_in_repository(root, "kustomize"):
        group, spec = text(document.get("apiVersion")).partition("/")[0], document.get("spec")
        if spec and group == "kustomize.toolkit.fluxcd.io":
            found.append((text(spec.get("path")), spec))
        elif spec and group == "argoproj.io":
            for _, source in spec.walk():
                for settings in listed(source.get("kustomize")):
                    found.append((text(source.get("path")), settings))
    return found


def files_behind(deployed: DeployedResource) -> list[Location]:
    """The files that a resource and its changes are written in."""
    values = [value for _, value in deployed.resource.walk()]
    return [Location(file) for file in sorted({one.file for one in [*values, *deployed.unread]})]


def differs(one: DeployedResource, other: DeployedResource) -> bool:
    if (one.is_applied, one.unread) != (other.is_applied, other.unread):
        return True
    return flattened(one.resource.get("spec")) != flattened(other.resource.get("spec"))


def _patch_entries(kustomization: Yaml) -> list[Yaml]:
    return [entry for key in _PATCH_KEYS for entry in listed(kustomization.get(key))]


def _changed(deployed: DeployedResource, kustomization: Yaml) -> DeployedResource:
    for key, value in kustomization.fields().items():
        if key == "configMapGenerator":
            deployed = replace(deployed, beside=[])
        elif key in ("namePrefix", "nameSuffix"):
            deployed = replace(deployed, is_renamed=True)
        elif key not in _KEYS:
            deployed = deployed.with_unread(value)
    for entry in _patch_entries(kustomization):
        for patch in _patches(entry):
            deployed = _with_patch(deployed, entry, patch)
    return deployed


def _with_patch(deployed: DeployedResource, entry: Yaml, patch: Yaml) -> DeployedResource:
    target, resource = entry.get("target"), deployed.resource
    kind = text((target or patch).get("kind"))
    if kind == "ConfigMap":
        return replace(deployed, beside=[])
    name = text(target.get("name")) if target else re.escape(name_of(patch))
    is_meant = _is_named(name, name_of(resource), deployed.is_renamed)
    if is_meant is False or kind not in ("", text(resource.get("kind"))):
        return deployed
    if is_meant is None or any(key.endswith("Selector") for key in fields(target)):
        return deployed.with_unread(entry)
    if text(patch.get("$patch")) == "delete":
        return replace(deployed, is_applied=False)
    patched = _patched(resource, patch)
    return replace(deployed, resource=patched) if patched else deployed.with_unread(entry)


def _is_named(pattern: str, name: str, may_be_renamed: bool) -> bool | None:
    """None for a name that another overlay's prefix or suffix may have given the resource."""
    if not re.fullmatch(r"[\w.|\\^$()-]*(\.\*[\w\\-]*){0,2}", pattern):
        return None
    with suppress(re.error):
        if re.fullmatch(pattern or ".*", name):
            return True
    return None if may_be_renamed and name in pattern.replace("\\", "") else False


def _patches(entry: Yaml) -> list[Yaml]:
    inline = entry.get("patch") or entry
    if entry.get("path") or (entry.is_scalar and "\n" not in entry.text):
        return load_documents(_path(Path(entry.file).parent, text(entry.get("path") or entry)))
    if not inline.is_scalar:  # Flux takes a patch as data too
        return [inline]
    on_its_lines = "\n" * (start(inline).line - 1) + inline.text
    return yamlfile.parse_all(on_its_lines.encode(), entry.file)


def _patched(resource: Yaml, patch: Yaml) -> Yaml | None:
    """None if the patch does what is not modelled."""
    if patch.is_mapping:
        if any(keys and keys[-1].startswith("$") for keys, _ in patch.walk()):
            return None
        spec = [(key, value) for key, value in patch.pairs() if key.text == "spec"]
        # Only the kinds that Kubernetes defines have lists that merge by name.
        lists = None if "Workflow" in text(resource.get("kind")) else _BY_NAME
        return merging.merged(resource, merging.with_pairs(resource, spec), lists)
    for operation in patch.items():
        path = text(operation.get("path")).split("/")[1:]
        if text(operation.get("op")) not in ("add", "replace", "remove"):
            return None
        try:
            if path[0] == "spec":
                resource = _edited(resource, path, operation)
        except (LookupError, ValueError):  # Kustomize refuses it too
            return None
    return resource


def _edited(value: Yaml, path: list[str], operation: Yaml) -> Yaml:
    """After one operation of a JSON patch."""
    step, *rest = path
    kind = text(operation.get("op"))
    new = [] if kind == "remove" else [operation.fields()["value"]]
    if value.is_list:
        items = value.items()
        index = len(items) if step == "-" else int(step)
        if rest:
            new = [_edited(items[index], rest, operation)]
        is_insertion = kind == "add" and not rest
        items[index : index if is_insertion else index + 1] = new
        return merging.with_items(value, items)
    if rest:
        new = [_edited(value.fields()[step], rest, operation)]
    key = yamlfile.parse(json.dumps(step).encode(), value.file)
    kept = [pair for pair in value.pairs() if pair[0].text != step]
    return merging.with_pairs(value, kept + [(key, inner) for inner in new])
