"""The real tools that tests compare with, and ready copies of the projects in tests/projects.

`python -m tests.tools DIR [TOOL ...]` installs all, or those: dbt releases, or tools by name.
Point SELECTORS_TOOLS at DIR to use them. A test that needs an absent one is skipped, except in CI
(CI=true), where it fails.
"""

from __future__ import annotations

import argparse
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

import pytest
import yaml

PROJECTS = Path(__file__).parent / "projects"
RELEASES = ("1.7", "1.8", "1.9", "1.10", "1.11", "1.12", "1.13", "2.0")
OWN_RELEASE = "1.11"  # a dependency of the tests, so it is beside the running Python
RECORDED_GRAPH = "compiled.json"  # in each Dataform project, for `manifest`
PRERELEASES = {"1.13": "1.13.0b1", "2.0": "2.0.0a4"}  # later builds of 2.0 download a binary
DATAFORM_PACKAGES = ("@dataform/cli@3.0.69", "@dataform/core@3.0.62")
# Later releases of gitlab-ci-local need Node 22.
NODE_TOOLS = {"dataform": DATAFORM_PACKAGES, "gitlab-ci-local": ("gitlab-ci-local@4.63.0",)}
ORCHESTRATORS = {
    "airflow": ("apache-airflow==3.3.2", "astronomer-cosmos==1.15.1"),
    "dagster": ("dagster==1.13.27", "dagster-dbt==0.29.27", "dbt-core==1.11.*", "dbt-duckdb"),
}


def dbt(release: str = OWN_RELEASE) -> str:
    if release == OWN_RELEASE:
        return str(Path(sys.executable).with_name("dbt"))
    return _required(f"dbt-{release}/bin/dbt", release)


def dataform() -> str:
    return _required("dataform/node_modules/.bin/dataform", "dataform")


def gitlab_ci_local() -> str:
    return _required("gitlab-ci-local/node_modules/.bin/gitlab-ci-local", "gitlab-ci-local")


def orchestrator(name: str) -> str:
    """The Python that has `airflow`, with Cosmos, or `dagster`."""
    return _required(f"{name}/bin/python", name)


def program(name: str) -> str:
    """A program on PATH, such as git or make."""
    return shutil.which(name) or missing(f"needs {name}")


def missing(reason: str) -> NoReturn:
    """Ends a test that lacks a tool. In CI, a skip would pass for a test that ran."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def has_dataform() -> bool:
    return _installed("dataform/node_modules/.bin/dataform") is not None


def installed_patches() -> list[str]:
    tools = _installed(".")
    return sorted(p.name.removeprefix("dbt-") for p in tools.glob("dbt-*.*.*")) if tools else []


def minor_of(release: str) -> str:
    return ".".join(release.split(".")[:2])


def copy_project(name: str, into: Path) -> Path:
    """Writes `into/name`, which is a folder of tests/projects or a name in its variants.yml."""
    variants = yaml.safe_load((PROJECTS / "variants.yml").read_text())
    base, *steps = variants["projects"].get(name, [name])
    folder = into / name
    shutil.copytree(PROJECTS / base, folder)
    for step in steps:
        for file, change in variants["edits"][step].items():
            _edit(folder / file, change)
    if (folder / "local_packages").exists():
        shutil.copytree(folder / "local_packages", folder / "dbt_packages")
    core = "node_modules/@dataform/core"
    if (folder / "package.json").exists() and (source := _installed(f"dataform/{core}")):
        shutil.copytree(source, folder / core)
    return folder


def _edit(path: Path, change: str | dict[str, str] | None) -> None:
    if change is None:
        path.unlink()
    elif isinstance(change, str):
        path.write_text(change)
    else:
        text = path.read_text()
        for old, new in change.items():
            assert old in text, f"{path} lacks {old!r}"
            text = text.replace(old, new)
        path.write_text(text)


def _installed(relative: str) -> Path | None:
    tools = os.environ.get("SELECTORS_TOOLS")
    return Path(tools, relative).absolute() if tools and Path(tools, relative).exists() else None


def _required(relative: str, tool: str) -> str:
    path = _installed(relative)
    if not path:
        missing(f"run `python -m tests.tools DIR {tool}`, and set SELECTORS_TOOLS to DIR")
    return str(path)


def _install_in_new_environment(home: Path, *arguments: str) -> None:
    uv = shutil.which("uv")
    python = str(home / "bin" / "python")
    create = [uv, "venv", "--python", sys.executable] if uv else [sys.executable, "-m", "venv"]
    subprocess.run([*create, "--clear", str(home)], check=True)
    pip = [uv, "pip", "install", "-p", python] if uv else [python, "-m", "pip", "install"]
    subprocess.run([*pip, "--quiet", *arguments], check=True)


def _install_dbt(release: str, home: Path) -> None:
    """`release` is a minor, for its latest patch, or one patch such as 1.11.15."""
    install = functools.partial(_install_in_new_environment, home)
    minor = minor_of(release)
    version = PRERELEASES.get(release) or (f"{minor}.*" if release == minor else release)
    core = f"dbt-core=={version}"
    if minor == "2.0":
        install("--only-binary", ":all:", core)
    elif minor in ("1.12", "1.13") and shutil.which("uv"):
        # This dependency downloads a binary as it installs, and selection never uses it.
        override = home.parent / "override.txt"
        override.parent.mkdir(parents=True, exist_ok=True)
        override.write_text('dbt-core-experimental-parser ; sys_platform == "never"\n')
        install("--override", str(override), core, "dbt-duckdb")
    else:
        install(core, f"dbt-duckdb=={minor}.*" if minor in RELEASES[:3] else "dbt-duckdb")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.tools", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tools", nargs="*", metavar="TOOL")
    arguments = parser.parse_args()
    for tool in arguments.tools or [*RELEASES, *NODE_TOOLS, *ORCHESTRATORS]:
        if tool in NODE_TOOLS:
            home = arguments.folder / tool
            home.mkdir(parents=True, exist_ok=True)
            npm = ["npm", "install", "--no-audit", "--no-fund", "--prefix", str(home)]
            subprocess.run([*npm, *NODE_TOOLS[tool]], check=True)
        elif tool in ORCHESTRATORS:
            _install_in_new_environment(arguments.folder / tool, *ORCHESTRATORS[tool])
        elif tool != OWN_RELEASE:
            _install_dbt(tool, arguments.folder / f"dbt-{tool}")


if __name__ == "__main__":
    main()
