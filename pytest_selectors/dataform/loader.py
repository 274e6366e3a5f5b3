"""Opens Dataform projects."""

from __future__ import annotations

import shutil
from functools import cache, partial
from pathlib import Path
from typing import Any

from pytest_selectors.dataform import command_line, compiled, given_graph
from pytest_selectors.dataform.compiler import LOCALE_VARIABLES, DataformCompiler
from pytest_selectors.dataform.inputs import read_files
from pytest_selectors.dataform.project import DataformProject
from pytest_selectors.dataform.redaction import redacted
from pytest_selectors.errors import Location, ProjectError
from pytest_selectors.model import given
from pytest_selectors.model.command import Command
from pytest_selectors.model.context import Context
from pytest_selectors.model.placeholder import known, placeholders
from pytest_selectors.model.project import AS_GIVEN, Loader
from pytest_selectors.support.files import Files, read_artifact
from pytest_selectors.support.settings import Settings

# What a runner or a container has, whatever the machine that runs the checks does.
_LOCALE_OF_A_JOB = {"TZ": "UTC", "LC_ALL": "", "LANG": "C.UTF-8"}


class DataformLoader(Loader):
    """Opens a project by compiling it, or from a graph that was recorded."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._files: dict[Path, Files] = {}  # so that a project's contexts share one reading

    def forget(self, folder: Path) -> None:
        self._files.pop(folder, None)

    def read_vars(self, text: str, at: Location) -> dict[str, Any]:
        values = {}
        for pair in filter(None, text.split(",")):
            name, _, value = pair.partition("=")
            values[known(name, "--vars", at)] = value
        return values

    def project_dir(self, command: Command) -> str | None:
        return command_line.read(command).folder

    def complete_checkout(self, checkout: Path, folder: Path, ref: str) -> None:
        packages = folder / "node_modules"
        # Dataform does not follow a link to its packages.
        if packages.is_dir() and not (checkout / packages.name).exists():
            shutil.copytree(packages, checkout / packages.name, symlinks=True)

    def context_of(self, command: Command, base: Context, project: Path) -> Context:
        run = command_line.read(command)
        vars = self.read_vars(run.values.get("vars", ""), command.at)
        env = {name: command.env[name] for name in LOCALE_VARIABLES if name in command.env}
        own = Context(
            project=project,
            vars=_unless_given(vars, base.vars),
            env=_unless_given(env, base.env),
            options=tuple(run.compile_options),
        )
        if command.is_job:
            base = Context(env=_LOCALE_OF_A_JOB).overlaid(base)
        return base.overlaid(own)

    def open(self, folder: Path, context: Context) -> DataformProject:
        if context.target or context.profile or context.profiles_dir or context.state:
            raise ProjectError("Dataform has no `target`, `profile`, `profiles_dir` or `state`")
        if context.manifest:
            return self._from_recorded(folder, context, context.manifest)
        return self._from_compiler(self._compiler(folder, context), folder)

    def record(self, folder: Path) -> str:
        """The graph as `manifest` can take it without Node."""
        printed = self._compiler(folder, Context()).printed_graph()
        return given_graph.stamped(printed, folder, self._files_of(folder))

    def _from_compiler(self, compiler: DataformCompiler, folder: Path) -> DataformProject:
        graph = compiler.compile()
        caveats = []
        if graph.why_uncached:
            caveats.append(f"compiled on every run, as {graph.why_uncached}")
        return DataformProject(folder, graph, compiler.version, lambda: compiler, caveats)

    def _from_recorded(self, folder: Path, context: Context, path: Path) -> DataformProject:
        try:
            graph = compiled.read(read_artifact(path), Location(str(path)))
        except compiled.CompilationErrors as error:
            raise ProjectError(redacted(error.message, {}, {})) from None
        compiler = cache(partial(self._compiler, folder, context))
        if not (folder / "definitions").is_dir():
            if "--disable-assertions" in context.options:
                message = "--disable-assertions changes the graph, so `manifest` cannot serve it"
                raise ProjectError(message)
            self.claim(path, folder, context.vars, context.options)
            caveat = AS_GIVEN.format(path.name)
            return DataformProject(folder, graph, graph.core_version, compiler, [caveat])

        doubt = given_graph.doubt_about(graph, folder, self._files_of(folder), context)
        if not doubt:
            return DataformProject(
                folder, graph, graph.core_version, compiler, [f"from {path.name}"]
            )
        try:
            compiler()
        except ProjectError as error:
            raise given.unproven(path, doubt, error) from None
        project = self._from_compiler(compiler(), folder)
        if problems := given.differences(graph.actions, project.graph):
            raise given.stale(path, problems, given_graph.RECORD)
        return project

    def _compiler(self, folder: Path, context: Context) -> DataformCompiler:
        return DataformCompiler(folder, context, self.settings, self._files_of(folder))

    def _files_of(self, folder: Path) -> Files:
        if folder not in self._files:
            self._files[folder] = read_files(folder)
        return self._files[folder]


def _unless_given(own: dict[str, str], from_spec: dict[str, Any]) -> dict[str, str]:
    """A command's own values, but for placeholders to which the spec gives a value."""
    kept = {}
    for name, value in own.items():
        if name not in from_spec or not placeholders(value):
            kept[name] = value
    return kept
