"""A GitLab pipeline's files: its includes, their inputs, `extends` and `!reference`."""

from __future__ import annotations

import copy
import re
from contextlib import suppress
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.formats.common.merging import merged, with_items, with_pairs
from pytest_selectors.jobs.formats.common.values import fields, listed, text
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.jobs.formats.gitlab.rules import RuleReader
from pytest_selectors.support.yamlfile import Yaml

_MAX_INCLUDES = 150  # GitLab's own limit
_INPUT = re.compile(r"\$\[\[\s*inputs\.([\w-]+)\s*(\|.{0,200}?)?\]\]")
_RESERVED = """
    default include stages variables workflow image services cache before_script after_script spec
""".split()


class MissingJob(SelectorsError):
    """A job extends or refers to one that the repository does not hold."""


class PipelineFiles:
    """The top-level keys of a pipeline, gathered from the repository's files."""

    def __init__(self, rules: RuleReader, root: Path) -> None:
        self.rules = rules
        self.reading = rules.reading
        self.root = root
        self.bodies: list[Yaml] = []
        self.missing: list[Yaml] = []  # includes that the repository does not hold
        self.top: dict[str, Yaml] = {}
        self.doubts: dict[str, Yaml] = {}  # by file, the undecided rules of its include
        self._jobs: dict[str, Yaml] = {}
        self._seen: set[tuple[Path, str]] = set()

    def add_file(self, file: Path, given: Yaml | None = None, doubt: Yaml | None = None) -> None:
        identity = file, repr(given.node) if given else ""
        if identity in self._seen:
            return
        self._seen.add(identity)
        if len(self._seen) > _MAX_INCLUDES:
            raise SelectorsError(f"includes over {_MAX_INCLUDES} files", Location(str(file)))
        *headers, body = load_documents(file)
        if headers:
            declared = fields(headers[0].get("spec", "inputs"))
            defaults = {name: entry.get("default") for name, entry in declared.items()}
            body = self._with_inputs(body, {**defaults, **fields(given)})
        with self.reading.deeper(body.at):
            self.add_includes(body.get("include"), doubt)
        self.bodies.append(body)
        if doubt:
            self.doubts[body.file] = doubt
        for key, value in body.fields().items():
            self.top[key] = merged(self.top.get(key), value)

    def add_includes(self, includes: Yaml | None, doubt: Yaml | None = None) -> None:
        for entry in listed(includes):
            whens = {outcome.when for outcome in self.rules.outcomes(listed(entry.get("rules")))}
            if entry.get("template") or whens == {"never"}:  # no template of GitLab's runs dbt
                continue
            files = self._local_files(entry.text or text(entry.get("local")))
            if not files:
                self.missing.append(entry)
            for file in files:
                own_doubt = entry.get("rules") if "never" in whens else None
                self.add_file(file, entry.get("inputs"), own_doubt or doubt)

    def child(self, job: Yaml, rules: RuleReader) -> PipelineFiles:
        """The files of the child pipeline that a job starts, if it starts one."""
        files = PipelineFiles(rules, self.root)
        files.add_includes(job.get("trigger", "include"))
        return files

    def holds(self, file: Path) -> bool:
        return any(body.file == str(file) for body in self.bodies)

    def job_names(self) -> list[str]:
        return [key for key, job in self.top.items() if key not in _RESERVED and job.is_mapping]

    def visible_jobs(self) -> list[str]:
        return [name for name in self.job_names() if not name.startswith(".")]

    def definitions(self, *keys: str) -> list[Yaml]:
        """Each file's own value under a path of keys."""
        return list(filter(None, [body.get(*keys) for body in self.bodies]))

    def conditions_of_jobs(self) -> list[tuple[str, Yaml]]:
        """All the `rules`, `only` and `except` that decide which jobs the pipeline has."""
        holders = [*self.definitions("workflow"), *map(self.merged_job, self.visible_jobs())]
        for includes in self.definitions("include"):
            holders += listed(includes)
        found = []
        for holder in holders:
            for key in ("rules", "only", "except"):
                with suppress(MissingJob):
                    found += [(key, entry) for entry in self.flat(holder.get(key))]
        return found

    def job(self, name: str, at: Location) -> Yaml:
        """A job, merged over all that it extends."""
        if name not in self.top:
            raise MissingJob(f"{name} is not in this file or a local one that it includes", at)
        if name not in self._jobs:
            job = None
            with self.reading.deeper(at):
                for base in listed(self.top[name].get("extends")):
                    job = merged(job, self.job(base.text, base.at))
            self._jobs[name] = merged(job, self.top[name])
        return self._jobs[name]

    def merged_job(self, name: str) -> Yaml:
        """As much of a job as the repository holds."""
        with suppress(MissingJob):
            return self.job(name, self.top[name].at)
        return self.top[name]

    def flat(self, value: Yaml | None) -> list[Yaml]:
        """The items of nested lists, with each `!reference` followed."""
        if value is None or not value.is_list:
            return listed(value)
        items = value.items()
        found: list[Yaml] = []
        with self.reading.deeper(value.at):
            if value.node.tag == "!reference" and items:
                job = self.job(items[0].text, value.at)
                target = job.get(*map(text, items[1:])) if items[1:] else job
                if target is None:
                    raise SelectorsError("this !reference leads nowhere", value.at)
                items = [target]
            for item in items:
                found += self.flat(item)
        return found

    def _local_files(self, written: str) -> list[Path]:
        """In a pattern, `*` stays in its folder, and `**` does not."""
        pattern = written.lstrip("/").removeprefix("./")
        if not re.fullmatch(r"[\w./*-]{1,200}\.ya?ml", pattern):
            return []
        names = [pattern]
        if "*" in pattern:
            expression = re.sub(r"(\\\*){2,}", ".*", re.escape(pattern)).replace(r"\*", "[^/]*")
            folder = Path(pattern.partition("*")[0].rpartition("/")[0])
            nearby = disk.glob(self.root, str(folder / "**" / "*.y*ml"))
            names = [name for name in nearby if re.fullmatch(expression, Path(name).as_posix())]
        return list(filter(None, [self.reading.find(self.root / name) for name in names]))

    def _with_inputs(self, value: Yaml, inputs: dict[str, Yaml | None]) -> Yaml:
        def value_of(match: re.Match[str]) -> str:
            name, given = f"inputs.{match[1]}", inputs.get(match[1])
            if (match[2] or "").strip("| ") not in ("", "expand_vars"):
                return self.reading.value_or_placeholder(match[0].strip("$[] "))
            if given is None or given.is_list or self.reading.given(name) is not None:
                return self.reading.value_or_placeholder(name)
            return given.text

        if value.is_list:
            return with_items(value, [self._with_inputs(item, inputs) for item in value.items()])
        if value.is_mapping:
            pairs = []
            for key, inner in value.pairs():
                pairs.append((self._with_inputs(key, inputs), self._with_inputs(inner, inputs)))
            return with_pairs(value, pairs)
        lone = _INPUT.fullmatch(value.text)
        array = inputs.get(lone[1]) if lone else None
        if array and array.is_list:
            return array
        node = copy.copy(value.node)
        node.value = bounded(_INPUT.sub(value_of, node.value), value.at)
        return Yaml(value.file, node)
