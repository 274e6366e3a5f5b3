"""Runs the importer in the user's interpreter, or recalls what it last found."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from datetime import date
from pathlib import Path

import msgspec

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.load.selectors_importer.answer import (
    ImportAnswer,
    ImportInputs,
    ImportResult,
)
from pytest_selectors.jobs.load.selectors_importer.inputs import LISTINGS, entries_seen, state_of
from pytest_selectors.model.project import Project
from pytest_selectors.model.selection import Text
from pytest_selectors.support import cache, process
from pytest_selectors.support.files import scratch
from pytest_selectors.support.paths import walk
from pytest_selectors.support.settings import Settings

MAX_SECONDS = 120
# With these, Dagster installs packages and parses the project as it loads.
_DEVELOPMENT_VARIABLES = ("DAGSTER_IS_DEV_CLI", "DAGSTER_DBT_PARSE_PROJECT_ON_LOAD")
_START = "import sys; sys.path[0] = sys.argv.pop(); import selectors_importer.main as m; m.main()"


class Importer:
    """For one target, on today's graph. `given` holds the spec's variables."""

    def __init__(
        self,
        target: Text,
        root: Path,
        settings: Settings,
        project: Project,
        given: Mapping[str, str],
    ) -> None:
        self._target = target
        self._root = root
        self._settings = settings
        self._manifest = project.manifest_json()
        self._env = {"DAGSTER_DISABLE_TELEMETRY": "1"}
        for name, value in os.environ.items():
            # pytest's own variables would also tell the code that it is not in production.
            if cache.is_stable(name) and name not in (*_DEVELOPMENT_VARIABLES, *self._env):
                self._env[name] = value
        self._env |= given
        self._path = _import_path(target.text, root)
        self._request = {
            "target": target.text,
            "path": self._path,
            "project": project.name,
            "release": project.release,
        }
        self._python = shutil.which(settings.python) or settings.python
        self._key = self._key_of(self._request)

    def result(self) -> ImportResult:
        """An error is never kept, and nor is the result of an import that cannot be watched."""
        with cache.filling(self._key):
            if kept := self._kept(self._key) or self._of_working_tree():
                return kept
            inputs = cache.get(self._key, ImportInputs)
            activity = f"importing {self._target.text}"
            if inputs and inputs.outside:
                activity += f", which is never cached as it {inputs.outside}"
            with process.announced(activity, self._settings):
                answer = self._run()
            if not answer.result.error:
                self._keep(answer)
            return answer.result

    def _key_of(self, request: Mapping[str, object]) -> str:
        # Python reads these before anything can watch it.
        startup = sorted(item for item in self._env.items() if item[0].startswith("PYTHON"))
        today = date.today()  # much code reads the clock, and some of it makes jobs by the day
        return cache.digest("load", request, self._python, startup, today, self._manifest)

    def _kept(self, key: str) -> ImportResult | None:
        inputs = cache.get(key, ImportInputs)
        if not inputs or inputs.outside:
            return None
        now = [(use, path, state_of(use, path)) for use, path, _ in inputs.paths]
        return cache.get(self._variables(key, now).key(), ImportResult)

    def _of_working_tree(self) -> ImportResult | None:
        """Its import serves for another commit that differs in nothing which the import read."""
        past = self._settings.past
        if not past or past.copy != self._root:
            return None
        folders = [str(past.original / os.path.relpath(one, past.copy)) for one in self._path]
        key = self._key_of({**self._request, "path": folders})
        inputs, kept = cache.get(key, ImportInputs), self._kept(key)
        if not inputs or not kept:
            return None
        for use, path, _ in inputs.paths:
            if past.differs(path):
                return None
            if use in LISTINGS and entries_seen(use, past.other_entries(path)):
                return None
        return msgspec.json.decode(past.moved(msgspec.json.encode(kept)), type=ImportResult)

    def _keep(self, answer: ImportAnswer) -> None:
        """The states stay in the key alone, as a digest of a file would give away a weak secret."""
        inputs = answer.inputs
        if not any(path == self._python for _, path, _ in inputs.paths):
            inputs.outside = "is run through a launcher, which may choose another Python"
        paths = [(use, path, "") for use, path, _ in inputs.paths]
        cache.put(self._key, ImportInputs(paths, inputs.variables, inputs.outside))
        if not inputs.outside:
            cache.put(
                self._variables(self._key, inputs.paths).record(inputs.variables), answer.result
            )

    def _variables(self, key: str, paths: list[tuple[str, str, str]]) -> cache.Variables:
        return cache.Variables(cache.digest(key, paths), self._env)

    def _run(self) -> ImportAnswer:
        with scratch() as folder:
            answer = folder / "answer.json"
            request = {**self._request, "answer": str(answer), "manifest": ""}
            if self._manifest:
                (folder / "current.json").write_bytes(self._manifest)
                request["manifest"] = str(folder / "current.json")
            line = [self._python, "-c", _START, str(Path(__file__).parent)]
            try:
                feed = msgspec.json.encode(request)
                finished = process.run(line, self._root, self._env, self._limit(), feed)
            except SelectorsError as error:
                message = f"{self._target.text} was not loaded: {error}"
                raise SelectorsError(message, self._target.at) from None
            if answer.exists():
                return msgspec.json.decode(answer.read_bytes(), type=ImportAnswer)
        last = process.printed(finished).strip().rpartition("\n")[2]
        cause = f"Python ended with status {finished.returncode}. {last}"
        return ImportAnswer(ImportResult(error=cause.strip()), ImportInputs([], [], ""))

    def _limit(self) -> float:
        """The user's own time limit, else one that is shorter than a parse's."""
        timeout = self._settings.timeout
        return MAX_SECONDS if timeout == Settings().timeout else timeout


def _import_path(target: str, root: Path) -> list[str]:
    """The repository's root, and the folder below it that holds the module, such as src."""
    relative = Path(*target.partition(":")[0].split("."))
    endings = (f"{os.sep}{relative}.py", f"{os.sep}{relative / '__init__.py'}")
    folders = []
    for folder, names in walk(root):
        for name in names:
            file = os.path.join(folder, name)
            folders += [file.removesuffix(ending) for ending in endings if file.endswith(ending)]
    return [str(root), *sorted(folders, key=len)[:1]]
