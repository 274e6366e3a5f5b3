"""A GitLab pipeline's files: its includes, and the inputs of their `spec` headers."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from msgspec import Struct

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading, bounded
from pytest_selectors.jobs.formats.scalars import fields, last, listed, text
from pytest_selectors.jobs.formats.yaml_format import load_documents
from pytest_selectors.support.yamlfile import Yaml

_MAX_INCLUDES = 150  # GitLab's own limit
_INPUT = re.compile(r"\$\[\[\s*inputs\.([\w-]+)\s*(\|.{0,200}?)?\]\]")
_RESERVED = frozenset(
    "default include stages variables workflow image services cache before_script after_script "
    "spec".split()
)

# The definitions that a job is made of, weakest first.
Layers = list[Yaml]


class Inclusion(Struct, frozen=True):
    """A file of the pipeline, and the rules of the includes that lead to it."""

    body: Yaml
    rules: tuple[Yaml, ...] = ()


class PipelineFiles:
    """The top-level keys of a pipeline, gathered from the repository's files."""

    def __init__(self, reading: Reading, root: Path) -> None:
        self.reading = reading
        self.root = root
        self.inclusions: list[Inclusion] = []  # weakest first
        self.missing: list[Yaml] = []  # includes that the repository does not hold
        self.top: dict[str, Layers] = {}
        self._seen: set[tuple[Path, str]] = set()

    def add_file(self, file: Path, given: Yaml | None = None, rules: tuple[Yaml, ...] = ()) -> None:
        identity = file, repr(given.node) if given else ""
        if identity in self._seen:
            return
        self._seen.add(identity)
        if len(self._seen) > _MAX_INCLUDES:
            raise SelectorsError(f"includes over {_MAX_INCLUDES} files", Location(str(file)))
        *headers, body = load_documents(file)
        if headers:
            body = self._with_inputs(body, headers[0].get("spec", "inputs"), given)
        with self.reading.deeper(body.at):
            self.add_includes(body.get("include"), rules)
        self.inclusions.append(Inclusion(body, rules))
        for key, value in body.fields().items():
            self.top.setdefault(key, []).append(value)

    def add_includes(self, includes: Yaml | None, rules: tuple[Yaml, ...] = ()) -> None:
        for entry in listed(includes):
            if entry.get("template"):  # GitLab's own, of which none runs dbt
                continue
            files = self._local_files(entry.text or text(entry.get("local")))
            if not files:
                self.missing.append(entry)
            own_rules = tuple(filter(None, [entry.get("rules")]))
            for file in files:
                self.add_file(file, entry.get("inputs"), rules + own_rules)

    def holds(self, file: Path) -> bool:
        return any(inclusion.body.file == str(file) for inclusion in self.inclusions)

    def job_names(self) -> list[str]:
        return [key for key, job in self.top.items() if key not in _RESERVED and job[-1].is_mapping]

    def setting(self, key: str, *keys: str) -> Yaml | None:
        layers = self.top.get(key, [])
        if keys:
            return last(layers, *keys)
        return layers[-1] if layers else None

    def include_rules(self, file: str) -> tuple[Yaml, ...]:
        for inclusion in self.inclusions:
            if inclusion.body.file == file:
                return inclusion.rules
        return ()

    def layers(self, name: str, at: Location) -> Layers:
        if name not in self.top:
            raise MissingJob(f"{name} is not in this file or a local one that it includes", at)
        found: Layers = []
        with self.reading.deeper(at):
            for base in listed(last(self.top[name], "extends")):
                found += self.layers(base.text, base.at)
        return found + self.top[name]

    def flat(self, value: Yaml | None) -> list[Yaml]:
        """The items of nested lists, with each `!reference` followed."""
        if value is None or not value.is_list:
            return listed(value)
        items = value.items()
        found: list[Yaml] = []
        with self.reading.deeper(value.at):
            if value.node.tag == "!reference" and items:
                job = self.layers(items[0].text, value.at)
                target = last(job, *map(text, items[1:])) if items[1:] else job[-1]
                if target is None:
                    raise SelectorsError("this !reference leads nowhere", value.at)
                items = [target]
            for item in items:
                found += self.flat(item)
        return found

    def _local_files(self, written: str) -> list[Path]:
        pattern = written.lstrip("/")
        if not re.fullmatch(r"[\w./*-]{1,200}\.ya?ml", pattern):
            return []
        return list(filter(None, map(self.reading.find, self._matches(pattern))))

    def _matches(self, pattern: str) -> Iterator[Path]:
        """`*` stays in its folder, and `**` does not."""
        if "*" not in pattern:
            yield self.root / pattern
            return
        expression = re.escape(pattern.removeprefix("./"))
        expression = re.sub(r"(\\\*){2,}", ".*", expression).replace(r"\*", "[^/]*")
        start = self.root / pattern.partition("*")[0].rpartition("/")[0]
        for file in [Path(folder, name) for folder, names in disk.walk(start) for name in names]:
            if re.fullmatch(expression, file.relative_to(self.root).as_posix()):
                yield file

    def _with_inputs(self, body: Yaml, declared: Yaml | None, given: Yaml | None) -> Yaml:
        inputs = {name: entry.get("default") for name, entry in fields(declared).items()}
        inputs |= fields(given)

        def value_of(match: re.Match[str]) -> str:
            name, value = f"inputs.{match[1]}", inputs.get(match[1])
            is_plain = (match[2] or "").strip("| ") in ("", "expand_vars")
            if not is_plain:
                return self.reading.value_or_placeholder(match[0].strip("$[] "))
            if value is None or value.is_list or self.reading.given(name) is not None:
                return self.reading.value_or_placeholder(name)
            return value.text

        def filled(node: yaml.Node) -> yaml.Node:
            node = copy.copy(node)
            if isinstance(node, yaml.MappingNode):
                node.value = [(filled(key), filled(value)) for key, value in node.value]
            elif isinstance(node, yaml.SequenceNode):
                node.value = [filled(item) for item in node.value]
            else:
                lone = _INPUT.fullmatch(node.value)
                array = inputs.get(lone[1]) if lone else None
                if array and array.is_list:
                    return _placed_at(array.node, node)
                node.value = bounded(_INPUT.sub(value_of, node.value), body.at)
            return node

        return Yaml(body.file, filled(body.node))


class MissingJob(SelectorsError):
    """A job extends or refers to one that the repository does not hold."""


def _placed_at(node: yaml.Node, place: yaml.Node) -> yaml.Node:
    """A copy of a value from another file, as if it were written at `place`."""
    node = copy.copy(node)
    node.start_mark, node.end_mark = place.start_mark, place.end_mark
    if isinstance(node, yaml.MappingNode):
        node.value = [(key, _placed_at(value, place)) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        node.value = [_placed_at(item, place) for item in node.value]
    return node
