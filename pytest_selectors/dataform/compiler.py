"""Gets a project's graph from `dataform compile`, or from the cache if no input has changed."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.dataform import compiled, javascript
from pytest_selectors.dataform.command_line import COMPILE_VALUES, needs_values
from pytest_selectors.dataform.compiled import CompiledGraph
from pytest_selectors.dataform.inputs import read_files
from pytest_selectors.dataform.redaction import redacted
from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import placeholders
from pytest_selectors.support import cache, process
from pytest_selectors.support.files import Files, undisturbed
from pytest_selectors.support.settings import Settings

#: The only variables that reach a project's code, through its dates and its formatting.
LOCALE_VARIABLES = ("TZ", "LC_ALL", "LANG")
_MAX_CAUSE_LINES = 20
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class DataformCompiler:
    """The user's Dataform CLI, for one project in one context."""

    def __init__(self, folder: Path, context: Context, settings: Settings, files: Files) -> None:
        self._folder = folder
        self._context = context
        self._settings = settings
        self._files = files
        self._vars = {name: _as_text(value) for name, value in context.vars.items()}
        beside = [above / "node_modules" / ".bin" for above in (folder, *folder.parents)]
        install = "npm install -g @dataform/cli"
        self._executable = process.find_executable("dataform", settings.dataform, install, beside)

    @cached_property
    def version(self) -> str:
        """From the CLI's own package.json, as starting it takes a second."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            file = Path(self._executable).resolve().with_name("package.json")
            package = json.loads(file.read_bytes())
            if package["name"] == "@dataform/cli":
                return str(package["version"])
        return _COLOUR.sub("", process.printed(self._run(["--version"]))).strip()

    def compile(self, selection: Sequence[str] = ()) -> CompiledGraph:
        """The whole graph, or what `selection`'s --output-* flags leave of it."""
        arguments = ["compile", "--json", *self._options, *selection]
        prefix = os.path.join(self._folder, "")
        files = {path.removeprefix(prefix): value for path, value in self._files.digests.items()}
        key = cache.digest(self.version, sorted(files.items()), arguments)
        today = self._today()
        if javascript.reads_calendar(self._files):
            self._require_locale()
            key = cache.digest(key, today)
        graph = cache.get(key, CompiledGraph)
        if graph:
            return graph

        cause = javascript.why_unrepeatable(self._files)
        if cause:
            self._require_locale()
            return replace(self._compile_now(arguments), why_uncached=cause)
        with cache.filling(key):
            graph = cache.get(key, CompiledGraph)  # another process may just have compiled it
            if not graph:
                graph = self._compile_now(arguments)
                if self._today() == today:
                    cache.put(key, graph)
        return graph

    def _today(self) -> str:
        """The date in UTC, and what the compiler takes for the time zone."""
        return repr([time.gmtime()[:3], self._env.get("TZ"), time.tzname, time.timezone])

    def printed_graph(self) -> bytes:
        """The CLI's own JSON, from a compilation with no errors."""
        result = self._run_undisturbed(["compile", "--json"])
        self._graph_in(result)
        return compiled.without_log(result.stdout)

    def _compile_now(self, arguments: list[str]) -> CompiledGraph:
        return self._graph_in(self._run_undisturbed(arguments))

    def _run_undisturbed(self, arguments: list[str]) -> subprocess.CompletedProcess[bytes]:
        read_again = partial(read_files, self._folder)
        with process.announced(f"Dataform is compiling {self._folder.name}", self._settings):
            return undisturbed(self._files, read_again, partial(self._run, arguments))

    def _graph_in(self, result: subprocess.CompletedProcess[bytes]) -> CompiledGraph:
        at = Location(str(self._folder))
        try:
            graph = compiled.read(result.stdout, at)
        except compiled.CompilationErrors as error:
            raise ProjectError(redacted(error.message, self._vars, self._env)) from None
        except ProjectError:  # it printed no graph
            raise ProjectError(self._failure(result), at) from None
        if result.returncode:
            raise ProjectError(self._failure(result), at)
        return graph

    def _failure(self, result: subprocess.CompletedProcess[bytes]) -> str:
        output = redacted(_COLOUR.sub("", process.printed(result)), self._vars, self._env)
        lines = []
        for line in output.splitlines():
            if line.strip() and not line.startswith("    at "):  # Node's stack
                lines.append(line)
        cause = "\n".join(lines[:_MAX_CAUSE_LINES]) or "it printed nothing"
        step = "Make `dataform compile` pass"
        if javascript.CORE in output:
            step = "Run `npm install` there"
        return f"dataform compile failed: {cause}\n{step}, then run again."

    def _run(self, arguments: list[str]) -> subprocess.CompletedProcess[bytes]:
        command = [self._executable, *arguments]
        return process.run(command, self._folder, self._env, self._settings.timeout)

    @cached_property
    def _env(self) -> dict[str, str]:
        given = {name: text for name, text in self._context.env.items() if not placeholders(text)}
        return {**os.environ, **given, "NO_COLOR": "1"}

    def _require_locale(self) -> None:
        needed = {name: placeholders(self._context.env.get(name, "")) for name in LOCALE_VARIABLES}
        if any(needed.values()):
            raise needs_values(needed, None)

    @cached_property
    def _options(self) -> list[str]:
        """The flags that shape the graph. One with no value is left out, if no code reads it."""
        options, pairs = [], []
        needed: dict[str, list[str]] = {}
        for option in self._context.options:
            flag = option.partition("=")[0]
            if not placeholders(option):
                options.append(option)
            elif javascript.may_read(self._files, COMPILE_VALUES[flag.removeprefix("--")]):
                needed[flag] = placeholders(option)
        for name, value in self._vars.items():
            if not placeholders(value):
                pairs.append(f"{name}={value}")
            elif javascript.may_read(self._files, "vars", name):
                needed.setdefault("--vars", []).extend(placeholders(value))
        if needed:
            raise needs_values(needed, None)
        if pairs:
            options.append(f"--vars={','.join(pairs)}")
        return options


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
