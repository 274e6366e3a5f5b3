"""Makes a git checkout of a dbt project ready to be parsed."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from pytest_selectors.dbt.environment.runner import keep_from_runner, reaches_runner
from pytest_selectors.dbt.environment.secrets import Secrets
from pytest_selectors.errors import SelectorsError
from pytest_selectors.support import git, process
from pytest_selectors.support.paths import packages_folder, repository_of
from pytest_selectors.support.settings import Settings

_OFTEN_UNTRACKED = (".env", "vars.yml")


def complete(checkout: Path, folder: Path, ref: str, settings: Settings) -> None:
    """Adds what git does not keep to `checkout`, which is the project `folder` at `ref`."""
    _copy_local_files(checkout, folder)
    if packages_folder(checkout).exists():
        return
    if not _has_same_packages(checkout, folder):
        _install_packages(checkout, ref, settings)
    elif packages_folder(folder).is_dir():
        _link_packages(checkout, folder)


def _copy_local_files(checkout: Path, folder: Path) -> None:
    names = ["profiles.yml"]
    names += [name for name in _OFTEN_UNTRACKED if not git.ask(folder, "ls-files", name)]
    for name in names:
        original, copy = folder / name, checkout / name
        if original.is_file() and not copy.exists():
            shutil.copyfile(original, copy)
            if not reaches_runner(original, folder):
                keep_from_runner(copy)


def _has_same_packages(checkout: Path, folder: Path) -> bool:
    compared = ["packages.yml", "dependencies.yml"]
    if (checkout / "package-lock.yml").exists():
        compared.append("package-lock.yml")
    return all(_content(folder / name) == _content(checkout / name) for name in compared)


def _link_packages(checkout: Path, folder: Path) -> None:
    root = repository_of(folder) or folder
    root_then = checkout.joinpath(os.path.relpath(root, folder)).resolve()
    packages_then = packages_folder(checkout)
    packages_then.mkdir(parents=True)
    for package in packages_folder(folder).iterdir():
        source = package.resolve()
        if package.is_symlink() and source.is_relative_to(root):  # a local package
            source = root_then / source.relative_to(root)
        (packages_then / package.name).symlink_to(source)


def _install_packages(checkout: Path, ref: str, settings: Settings) -> None:
    dbt = process.find_executable("dbt", settings.dbt, "pip install dbt-core")
    with process.announced(f"dbt is installing the packages of {ref}", settings):
        line = [dbt, "deps", "--project-dir", str(checkout)]
        result = process.run(line, checkout, os.environ, settings.timeout)
    if result.returncode:
        secrets = Secrets()
        listed = _content(checkout / "packages.yml") + _content(checkout / "dependencies.yml")
        secrets.add_variables(os.environ, re.findall(r"\w+", listed.decode(errors="replace")))
        output = secrets.hidden(process.printed(result))
        raise SelectorsError(f"{ref} has other packages, and `dbt deps` failed there:\n{output}")


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
