"""Lists the repository's folders of models and settings, as code does that makes a task of each."""

from __future__ import annotations

from pathlib import Path, PurePosixPath

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import PathText, Value
from pytest_selectors.model.placeholder import placeholders

# A folder with any other kind of file may be one that fills while the job runs.
_WRITTEN_BY_PEOPLE = (".sql", ".sqlx", ".yml", ".yaml", ".md")


def listed(state: PythonState, folder: str, pattern: str, kind: type[str] | None) -> Value:
    """The matches in no order, as paths of this kind, or else as bare names."""
    own = _source_folder(state.reading, folder)
    if own is None or placeholders(pattern):
        return state.computed()
    names = disk.glob(own, pattern)
    if any(disk.is_ignored(own / name, state.reading.root) for name in names):
        return state.computed()
    state.listed.update(PurePosixPath(name).name for name in names)
    paths = [kind(PurePosixPath(folder, name)) if kind else name for name in names]
    return state.box(tuple(paths), "unordered")


def has(state: PythonState, path: PathText, question: str) -> Value:
    """`exists`, `is_dir` or `is_file`, for a name that a listing has given.

    Any other may be made by a run. Or it is a check before dbt is called, which must not hide that.
    """
    written = PurePosixPath(path)
    own = (
        _source_folder(state.reading, str(written.parent)) if written.name in state.listed else None
    )
    if own is None:
        return state.computed()
    answers = {"exists": disk.exists, "is_dir": disk.is_dir, "is_file": disk.is_file}
    return answers[question](own / written.name)


def _source_folder(reading: Reading, path: str) -> Path | None:
    for folder in places_for(reading, path):
        if not disk.is_dir(folder) or disk.is_ignored(folder, reading.root):
            continue
        names = [name for name in disk.names(folder) if name != ".DS_Store"]
        files = [name for name in names if not disk.is_dir(folder / name)]
        is_source = names and all(name.endswith(_WRITTEN_BY_PEOPLE) for name in files)
        return folder if is_source and not disk.is_generated(folder) else None
    return None


def places_for(reading: Reading, path: str) -> list[Path]:
    """Where a path may be in the repository, which a job may know by where it is deployed."""
    parts = PurePosixPath(path).parts
    known = [part for part in parts if not placeholders(part)]
    if not reading.file or not known or parts[len(parts) - len(known) :] != tuple(known):
        return []
    root = reading.root or reading.file.parent
    if Path(path).is_relative_to(root):
        return [Path(path)]
    places = [base / path for base in (reading.root, reading.beside) if base]
    above = [folder for folder in reading.file.parents if folder.is_relative_to(root)]
    for start in range(len(known)):
        places += [folder.joinpath(*known[start:]) for folder in above]
    return [place for place in places if place.is_relative_to(root)]
