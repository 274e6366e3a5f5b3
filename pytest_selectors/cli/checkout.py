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

_OFTEN_UNTRACKED = (".env", "vars.yml")
_WHOLE_TREE = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")


@contextmanager
def site_at(ref: str, site: Site) -> Iterator[tuple[Site, Path]]:
    """The project as it was, and the root of its repository. Git gets an index of its own."""
    root = site.repository
    try:
        commit = _git(site, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except SelectorsError as error:
        raise SelectorsError(f"git has no commit {ref} here\n{error}") from None
    # The same commit lands at the same path, so that its graph is cached too.
    with scratch(cache.digest(str(root), commit)[:16]) as folder:
        copy, index = folder / "tree" / root.name, str(folder / "index")
        _git(site, *_WHOLE_TREE, "read-tree", commit, GIT_INDEX_FILE=index)
        _git(site, "checkout-index", "--all", f"--prefix={copy}/", GIT_INDEX_FILE=index)
        project = copy / site.folder.relative_to(root)
        if not tool_of(project):
            raise SelectorsError(f"the project did not exist at {ref}")
        if (copy / ".gitmodules").exists():
            warn(f"Submodules are left empty at {ref}, so their nodes may show as new.")
        _add_untracked(site, project)
        _add_packages(site, project, copy, ref)
        yield Site(project, site.context, Workspace(site.workspace.settings)), copy


def _add_untracked(site: Site, project: Path) -> None:
    now = site.folder
    untracked = (name for name in _OFTEN_UNTRACKED if not _git(site, "ls-files", str(now / name)))
    for name in ("profiles.yml", *untracked):
        if (now / name).is_file() and not (project / name).exists():
            shutil.copyfile(now / name, project / name)
    # Dataform does not follow a link to its packages.
    if (now / "node_modules").is_dir() and not (project / "node_modules").exists():
        shutil.copytree(now / "node_modules", project / "node_modules", symlinks=True)


def _add_packages(site: Site, project: Path, copy: Path, ref: str) -> None:
    root, now = site.repository, site.folder
    setting = optional_yaml(project / "dbt_project.yml").get("packages-install-path")
    packages = setting.text if setting else "dbt_packages"
    if (project / packages).exists():
        return
    compared = ["packages.yml", "dependencies.yml"]
    if (project / "package-lock.yml").exists():
        compared.append("package-lock.yml")
    if any(_content(now / name) != _content(project / name) for name in compared):
        _install_packages(site, project, ref)
    elif (now / packages).is_dir():
        (project / packages).mkdir(parents=True)
        for package in (now / packages).iterdir():
            source = package.resolve()
            if package.is_symlink() and source.is_relative_to(root):  # a local package
                source = copy / source.relative_to(root)
            (project / packages / package.name).symlink_to(source)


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


def _git(site: Site, *arguments: str, **env: str) -> str:
    timeout = site.workspace.settings.timeout
    result = process.run(["git", *arguments], site.repository, os.environ | env, timeout)
    if result.returncode:
        raise SelectorsError(process.printed(result).strip())
    return os.fsdecode(result.stdout).strip()
