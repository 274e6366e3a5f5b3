"""A private copy of the repository at a git ref, ready to be parsed."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_selectors import cache, process
from pytest_selectors.cli.site import Site, warn
from pytest_selectors.dbt.configuration import optional_yaml
from pytest_selectors.errors import SelectorsError
from pytest_selectors.files import scratch
from pytest_selectors.workspace import Workspace, tool_of

_PACKAGE_FILES = ("packages.yml", "dependencies.yml", "package-lock.yml")
_OFTEN_UNTRACKED = ("profiles.yml", ".env", "vars.yml")


@contextmanager
def site_at(ref: str, site: Site) -> Iterator[tuple[Site, Path]]:
    """The project as it was, and the root of its repository. Git gets an index of its own."""
    root = site.repository
    found = _git(
        site,
        ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"],
        f"git has no commit {ref} here",
    )
    commit = found.strip()
    # The same commit lands at the same path, so that its graph is cached too.
    with scratch(cache.digest(str(root), commit)[:16]) as folder:
        copy = folder / root.name
        index = {"GIT_INDEX_FILE": str(folder / "index")}
        _git(
            site,
            ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "read-tree", commit],
            f"git cannot read {ref}",
            index,
        )
        _git(
            site,
            ["checkout-index", "--all", f"--prefix={copy}/"],
            f"git cannot check out {ref}",
            index,
        )
        project = copy / site.folder.relative_to(root)
        if not tool_of(project):
            raise SelectorsError(f"the project did not exist at {ref}")
        if (copy / ".gitmodules").exists():
            warn(f"Submodules are left empty at {ref}, so their nodes may show as new.")
        _add_untracked(site, project, copy, ref)
        yield Site(project, site.context, Workspace(site.workspace.settings)), copy


def _add_untracked(site: Site, project: Path, copy: Path, ref: str) -> None:
    root, now = site.repository, site.folder
    tracked = _git(
        site,
        ["ls-files", "-z", "--", *(str(now / name) for name in _OFTEN_UNTRACKED)],
        "git failed",
    )
    for name in _OFTEN_UNTRACKED:
        is_needed = name == "profiles.yml" or name not in tracked
        if is_needed and (now / name).is_file() and not (project / name).exists():
            shutil.copyfile(now / name, project / name)
    if (now / "node_modules").is_dir() and not (project / "node_modules").exists():
        shutil.copytree(
            now / "node_modules", project / "node_modules", symlinks=True
        )  # Dataform follows no link
    setting = optional_yaml(project / "dbt_project.yml").get("packages-install-path")
    packages = setting.text if setting else "dbt_packages"
    if (project / packages).exists():
        return
    if any(
        _content(now / name) != _content(project / name) for name in _PACKAGE_FILES[:2]
    ) or _content(project / _PACKAGE_FILES[2]) not in (b"", _content(now / _PACKAGE_FILES[2])):
        _install_packages(site, project, ref)
    elif (now / packages).is_dir():
        (project / packages).mkdir(parents=True)
        for package in (now / packages).iterdir():
            real = package.resolve()
            is_local = package.is_symlink() and real.is_relative_to(root)
            (project / packages / package.name).symlink_to(
                copy / real.relative_to(root) if is_local else real
            )


def _install_packages(site: Site, project: Path, ref: str) -> None:
    settings = site.workspace.settings
    dbt = process.find_executable("dbt", settings.dbt, "pip install dbt-core")
    with process.announced(f"dbt is installing the packages of {ref}", settings):
        result = process.run(
            [dbt, "deps", "--project-dir", str(project)], project, os.environ, settings.timeout
        )
    if result.returncode:
        raise SelectorsError(
            f"{ref} has other packages, and `dbt deps` failed there:\n{process.printed(result)}"
        )


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _git(site: Site, arguments: list[str], problem: str, env: dict[str, str] | None = None) -> str:
    result = process.run(
        ["git", *arguments],
        site.repository,
        os.environ | (env or {}),
        site.workspace.settings.timeout,
    )
    if result.returncode:
        raise SelectorsError(f"{problem}\n{process.printed(result)}".strip())
    return os.fsdecode(result.stdout)
