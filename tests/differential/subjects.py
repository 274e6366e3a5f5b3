"""The projects to compare on. Each comes as a pair of folders: as it is, and as it was."""

from __future__ import annotations

import random
import shutil
from pathlib import Path

from tests import tools
from tests.differential.projects import RandomProject

_SINKS = {"1.7": "sink_17", "1.8": "sink_17", "1.9": "sink_legacy", "1.10": "sink_legacy"}
_EDITS = (
    "{code}\n-- as it was\n",
    "{code}\n\n",
    "{{{{ config(meta={{'as_it_was': true}}) }}}}\n{code}",
    "{{{{ config(tags=['as_it_was']) }}}}\n{code}",
)


def sink(release: str, into: Path) -> tuple[Path, Path]:
    name = _SINKS.get(tools.minor_of(release), "sink")
    return tools.copy_project(name, into), tools.copy_project(f"{name}_prev", into)


def generated(release: str, seed: str, into: Path) -> tuple[Path, Path]:
    return (
        RandomProject(seed, release).write(into / "shop"),
        RandomProject(seed, release, is_earlier=True).write(into / "shop_prev"),
    )


def given(folder: Path, seed: str, into: Path) -> tuple[Path, Path]:
    """Copies of any project. A few models and macros differ in the earlier one."""
    project, earlier = into / folder.name, into / f"{folder.name}_prev"
    for copy in (project, earlier):
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("target", "logs", ".git"))
    source = random.Random(seed)
    for file in sorted(earlier.glob("models/**/*.sql")):
        if source.random() < 0.05:
            file.write_text(source.choice(_EDITS).format(code=file.read_text()))
    for file in sorted(earlier.glob("macros/**/*.sql")):
        if source.random() < 0.1:
            file.write_text(file.read_text().replace("{% endmacro", "{# was #}{% endmacro", 1))
    return project, earlier
