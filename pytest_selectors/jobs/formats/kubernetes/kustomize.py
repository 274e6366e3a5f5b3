"""A resource as each of the repository's Kustomize overlays deploys it."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError, shown
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import Verdict
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, matched_by, merged, parse
from pytest_selectors.jobs.formats.common.yaml_format import (
    documents_in_repository,
    load_documents,
    root_of,
)

FILE_NAMES = ("kustomization.yaml", "kustomization.yml")
_PATCH_KEYS = ["patchesStrategicMerge", "patches", "patchesJson6902"]
_KEYS = """
    apiVersion kind metadata resources bases components namespace namePrefix nameSuffix labels
    commonLabels commonAnnotations images replicas configMapGenerator secretGenerator crds
    generatorOptions generators helmCharts helmGlobals buildMetadata sortOptions
""".split()
_DEPLOYERS = ("Kustomization", "Application", "ApplicationSet")  # of Flux and Argo CD


class DeployedResource(Struct, frozen=True):
    """A resource with the patches of one overlay, or as it is written."""

    resource: JobYaml
    beside: list[JobYaml]  # the documents whose ConfigMaps it is known to get
    taken_by: tuple[Path, ...] = ()  # the folders of the overlays that take it, innermost first
    is_applied: Verdict = True
    is_renamed: bool = False  # by a prefix or a suffix
    unread: tuple[JobYaml, ...] = ()  # changes that may reach it, and that are not modelled

    def with_unread(self, change: JobYaml) -> DeployedResource:
        return replace(self, unread=(*self.unread, change))

    def unsuspended(self) -> DeployedResource:
        """`suspend` only stops its own schedule."""
        spec = _with_key(self.resource["spec"], "suspend", ABSENT)
        return replace(self, resource=_with_key(self.resource, "spec", spec))

    def __str__(self) -> str:
        return self.overlay

    @property
    def overlay(self) -> str:
        return shown(self.taken_by[-1], root_of(self.resource.file)) if self.taken_by else ""

    @property
    def is_running(self) -> bool:
        """A change that is not read may lift `suspend`."""
        is_suspended = self.resource["spec"]["suspend"].is_true and not self.unread
        return self.is_applied is not False and not is_suspended


def name_of(resource: JobYaml) -> str:
    name = resource["metadata"].first_of("name", "generateName") or resource["kind"]
    return name.text or "unnamed"


def deployments(resource: JobYaml, documents: list[JobYaml]) -> list[DeployedResource]:
    written, file = DeployedResource(resource, documents), Path(resource.file)
    root = root_of(file)
    if not resource["spec"] or is_overlay(resource.file):
        return [written]
    found = []
    for deployed in _deployed_from(file, written, _kustomizations(root)):
        if deployed.is_applied:
            deployed = replace(deployed, is_applied=_is_applied(deployed, root))
        for folder, change in _gitops_changes(root):
            sources = [file, *deployed.taken_by]
            is_under = not disk.is_dir(folder) or any(one.is_relative_to(folder) for one in sources)
            if is_under and _may_reach(change, deployed.resource):
                deployed = deployed.with_unread(change)
        found.append(deployed)
    return found


def is_overlay(file: str) -> bool:
    """Whether a file is a kustomization or one of its patches, and so no resource by itself."""
    for kustomization in _kustomizations(root_of(file)).values():
        for entry in kustomization.listed_under(*_PATCH_KEYS):
            if _path(entry["path"] or entry) == Path(file):
                return True
    return Path(file).name in FILE_NAMES


def _path(name: JobYaml) -> Path:
    return Path(os.path.normpath(Path(name.file).parent / name.text))


@disk.remembered
def _kustomizations(root: Path) -> dict[Path, JobYaml]:
    found = {}
    for folder, names in disk.walk(root):
        for name in set(FILE_NAMES).intersection(names):
            if not disk.is_ignored(Path(folder, name), root):
                with suppress(SelectorsError):  # Kustomize cannot build it either
                    found[Path(folder)] = load_documents(Path(folder, name))[0]
    return found


def _deployed_from(
    source: Path, deployed: DeployedResource, every: dict[Path, JobYaml]
) -> list[DeployedResource]:
    """The resource as it leaves each last overlay above `source`, a file or a folder."""
    found = []
    for folder, kustomization in every.items():
        components = kustomization["components"].listed
        taken = kustomization.listed_under("resources", "bases", "components")
        if folder in deployed.taken_by or source not in map(_path, taken):
            continue
        changed = replace(deployed, taken_by=(*deployed.taken_by, folder))
        for component in components:
            if _path(component) not in every:
                changed = changed.with_unread(component)
            elif _path(component) != source:
                changed = _changed(changed, every[_path(component)])
        found += _deployed_from(folder, _changed(changed, kustomization), every)
    return found or [deployed]


def _is_applied(deployed: DeployedResource, root: Path) -> Verdict:
    """Not if its folder's kustomization leaves it out, and perhaps not if no overlay takes it."""
    every, file = _kustomizations(root), Path(deployed.resource.file)
    if not deployed.taken_by:
        if file.parent in every:
            return False
        return True if every.keys().isdisjoint(file.parents) else None
    bases = set()
    for folder, kustomization in every.items():
        is_named_so = {"base", "bases"}.intersection(Path(shown(folder, root)).parts)
        if is_named_so or kustomization["kind"].text == "Component":
            bases.add(folder)
    return None if deployed.taken_by[-1] in bases and every.keys() - bases else True


@disk.remembered
def _gitops_changes(root: Path) -> list[tuple[Path, JobYaml]]:
    """What Flux and Argo CD may change under a folder, also by way of a patch of themselves."""
    found, entries = [], []
    for kustomization in _kustomizations(root).values():
        entries += kustomization.listed_under(*_PATCH_KEYS)
    for document in documents_in_repository(root, "kustomize"):
        if document["kind"].text not in _DEPLOYERS:
            continue
        for keys, source in document["spec"].descendants():
            settings = source["kustomize"] if keys else source
            folder = Path(os.path.normpath(root / source["path"].text.lstrip("/")))
            entries += settings.listed_under(*_PATCH_KEYS)
            found += [(folder, entry) for entry in settings.listed_under(*_PATCH_KEYS)]
            for key in ("components", "postBuild"):
                if settings[key]:
                    found.append((folder, settings.with_parts({key: settings[key]})))
    for entry in entries:
        with suppress(SelectorsError):
            for patch in _patches(entry):
                is_of_deployer = (entry["target"] or patch)["kind"].text in _DEPLOYERS
                if is_of_deployer and re.search("patches|components|postBuild", patch.flattened):
                    found.append((root, patch))
    return found


def _may_reach(change: JobYaml, resource: JobYaml) -> bool:
    """By its text alone, as the files do not prove which cluster gets what."""
    written = change.flattened
    if "postBuild" in written and re.search(r"(?<!\$)\$\{\w+:?[=-]", resource.all_text):
        return True  # Flux fills in such a variable before any shell could take its default
    if change["postBuild"]:
        return False
    if re.search(rf"\b({re.escape(resource['kind'].text)}|ConfigMap|components)\b", written):
        return True
    has_other_kind = re.search(r"\bkind\W+(?!Kustomization|Application)\w", written)
    names = re.findall(r"target name ([\w-]+)$", written, re.MULTILINE)
    has_other_name = names and not any(name_of(resource) in name for name in names)
    return bool(re.search(r"patch|\bop\b", written)) and not has_other_kind and not has_other_name


def _patches(entry: JobYaml) -> list[JobYaml]:
    if entry["path"] or (entry.is_scalar and "\n" not in entry.text):
        return load_documents(_path(entry["path"] or entry))
    inline = entry["patch"] or entry
    if not inline.is_scalar:  # Flux takes a patch as data too
        return [inline]
    return parse(("\n" * (inline.start.line - 1) + inline.text).encode(), entry.file)


def _changed(deployed: DeployedResource, kustomization: JobYaml) -> DeployedResource:
    for key, value in kustomization.by_key.items():
        if key == "configMapGenerator":
            deployed = replace(deployed, beside=[])
        elif key in ("namePrefix", "nameSuffix"):
            deployed = replace(deployed, is_renamed=True)
        elif key not in _KEYS + _PATCH_KEYS:
            deployed = deployed.with_unread(value)
    for entry in kustomization.listed_under(*_PATCH_KEYS):
        for patch in _patches(entry):
            deployed = _with_patch(deployed, entry, patch)
    return deployed


def _with_patch(deployed: DeployedResource, entry: JobYaml, patch: JobYaml) -> DeployedResource:
    target, resource = entry["target"], deployed.resource
    kind = (target or patch)["kind"].text
    if kind == "ConfigMap":
        return replace(deployed, beside=[])
    name = target["name"].text if target else re.escape(name_of(patch))
    is_meant = _is_named(name, name_of(resource), deployed.is_renamed)
    if is_meant is False or kind not in ("", resource["kind"].text):
        return deployed
    if is_meant is None or target.first_of("labelSelector", "annotationSelector"):
        return deployed.with_unread(entry)
    if patch["$patch"].text == "delete":
        return replace(deployed, is_applied=False)
    try:
        return replace(deployed, resource=_patched(resource, patch))
    except (LookupError, ValueError):
        return deployed.with_unread(entry)


def _is_named(pattern: str, name: str, may_be_renamed: bool) -> Verdict:
    """None for a name that another overlay's prefix or suffix may have given the resource."""
    if not re.fullmatch(r"[\w.|\\^$()-]*(\.\*[\w\\-]*){0,2}", pattern):
        return None
    with suppress(re.error):
        if re.fullmatch(pattern or ".*", name):
            return True
    return None if may_be_renamed and name in pattern.replace("\\", "") else False


def _patched(resource: JobYaml, patch: JobYaml) -> JobYaml:
    if any(keys and keys[-1].startswith("$") for keys, _ in patch.descendants()):
        raise ValueError("a directive is not modelled")
    if not patch.is_list:  # only the kinds that Kubernetes defines have lists that merge by name
        lists = None if "Workflow" in resource["kind"].text else matched_by("name")
        return _with_key(resource, "spec", merged(resource["spec"], patch["spec"], lists))
    for operation in patch.listed:
        path = operation["path"].text.split("/")[1:]
        if operation["op"].text not in ("add", "replace", "remove"):
            raise ValueError("this operation is not modelled")
        if path[0] == "spec":
            resource = _edited(resource, path, operation)
    return resource


def _edited(value: JobYaml, path: list[str], operation: JobYaml) -> JobYaml:
    """After one operation of a JSON patch."""
    (step, *rest), kind = path, operation["op"].text
    new = ABSENT if kind == "remove" else operation.by_key["value"]
    if not value.is_list:
        return _with_key(value, step, _edited(value.by_key[step], rest, operation) if rest else new)
    items = list(value.listed)
    index = len(items) if step == "-" else int(step)
    if rest:
        items[index] = _edited(items[index], rest, operation)
    elif kind == "add":
        items.insert(index, new)
    else:
        items[index] = new
    return value.with_parts(list(filter(None, items)))


def _with_key(mapping: JobYaml, key: str, value: JobYaml) -> JobYaml:
    parts = mapping.by_key | {key: value}
    return mapping.with_parts({name: part for name, part in parts.items() if part})
