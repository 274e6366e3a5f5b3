"""A GitLab pipeline's files: its includes, their inputs, `extends` and `!reference`."""

from __future__ import annotations

import copy
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.formats.common.values import ABSENT, JobYaml, merged
from pytest_selectors.jobs.formats.common.yaml_format import load_documents
from pytest_selectors.jobs.formats.gitlab.rules import RuleReader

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
        self.bodies: list[JobYaml] = []
        self.missing: list[JobYaml] = []  # includes that the repository does not hold
        self.top = ABSENT
        self.doubts: dict[str, JobYaml] = {}  # by file, the undecided rules of its include
        self._jobs: dict[str, JobYaml] = {}
        self._seen: set[tuple[Path, str]] = set()

    def add_file(self, file: Path, given: JobYaml = ABSENT, doubt: JobYaml = ABSENT) -> None:
        if (file, given.flattened) in self._seen:
            return
        self._seen.add((file, given.flattened))
        if len(self._seen) > _MAX_INCLUDES:
            raise SelectorsError(f"includes over {_MAX_INCLUDES} files", Location(str(file)))
        *headers, body = load_documents(file)
        if headers:
            declared = headers[0]["spec"]["inputs"].by_key
            defaults = {name: entry["default"] for name, entry in declared.items()}
            body = self._with_inputs(body, defaults | given.by_key)
        with self.reading.deeper(body.at):
            self.add_includes(body["include"], doubt)
        self.bodies.append(body)
        if doubt:
            self.doubts[body.file] = doubt
        if body.is_mapping:
            self.top = merged(self.top, body)

    def add_includes(self, includes: JobYaml, doubt: JobYaml = ABSENT) -> None:
        for entry in includes.listed:
            whens = {outcome.when for outcome in self.rules.outcomes(entry["rules"].listed)}
            if entry["template"] or whens == {"never"}:  # no template of GitLab's runs dbt
                continue
            files = self._local_files(entry.text or entry["local"].text)
            if not files:
                self.missing.append(entry)
            for file in files:
                self.add_file(file, entry["inputs"], entry["rules"] if "never" in whens else doubt)

    def child(self, name: str, rules: RuleReader) -> PipelineFiles:
        """The files of the child pipeline that a job starts, if it starts one."""
        files = PipelineFiles(rules, self.root)
        files.add_includes(self.merged_job(name)["trigger"]["include"])
        return files

    def holds(self, file: Path) -> bool:
        return any(body.file == str(file) for body in self.bodies)

    def job_names(self) -> list[str]:
        return [key for key in self.top.by_key if key not in _RESERVED and self.top[key].is_mapping]

    def visible_jobs(self) -> list[str]:
        return [name for name in self.job_names() if not name.startswith(".")]

    def definitions(self, key: str) -> list[JobYaml]:
        """Each file's own value under a key."""
        return [body[key] for body in self.bodies if body[key]]

    def conditions_of_jobs(self) -> list[tuple[str, JobYaml]]:
        """All the `rules`, `only` and `except` that decide which jobs the pipeline has."""
        holders = [self.top["workflow"], *map(self.merged_job, self.visible_jobs())]
        for includes in self.definitions("include"):
            holders += includes.listed
        found = []
        for holder in holders:
            for key in ("rules", "only", "except"):
                with suppress(MissingJob):
                    found += [(key, entry) for entry in self.flat(holder[key])]
        return found

    def job(self, name: str, at: Location) -> JobYaml:
        """A job, merged over all that it extends."""
        if not self.top[name]:
            raise MissingJob(f"{name} is not in this file or a local one that it includes", at)
        if name not in self._jobs:
            job = ABSENT
            with self.reading.deeper(at):
                for base in self.top[name]["extends"].listed:
                    job = merged(job, self.job(base.text, base.at))
            self._jobs[name] = merged(job, self.top[name])
        return self._jobs[name]

    def merged_job(self, name: str) -> JobYaml:
        """As much of a job as the repository holds."""
        with suppress(MissingJob):
            return self.job(name, self.top[name].at)
        return self.top[name]

    def flat(self, value: JobYaml) -> list[JobYaml]:
        """The items of nested lists, with each `!reference` followed."""
        items = value.listed
        if not value.is_list:
            return items
        with self.reading.deeper(value.at):
            if value.node.tag == "!reference" and items:
                items = [self.job(items[0].text, value.at).under(value.texts[1:])]
                if not items[0]:
                    raise SelectorsError("this !reference leads nowhere", value.at)
            return list(chain.from_iterable(map(self.flat, items)))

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

    def _with_inputs(self, value: JobYaml, inputs: dict[str, JobYaml]) -> JobYaml:
        def value_of(match: re.Match[str]) -> str:
            name, given = f"inputs.{match[1]}", inputs.get(match[1])
            if (match[2] or "").strip("| ") not in ("", "expand_vars"):
                return self.reading.value_or_placeholder(match[0].strip("$[] "))
            if not given or given.is_list or self.reading.given(name) is not None:
                return self.reading.value_or_placeholder(name)
            return given.text

        if value.is_list:
            return value.with_parts([self._with_inputs(item, inputs) for item in value.listed])
        if value.is_mapping:
            parts = {}
            for key, inner in value.by_key.items():
                parts[_INPUT.sub(value_of, key)] = self._with_inputs(inner, inputs)
            return value.with_parts(parts)
        lone = _INPUT.fullmatch(value.text)
        if lone and inputs.get(lone[1], ABSENT).is_list:
            return inputs[lone[1]]
        node = copy.copy(value.node)
        node.value = bounded(_INPUT.sub(value_of, node.value), value.at)
        return JobYaml(value.file, node, value.key_line)
