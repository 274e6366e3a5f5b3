"""Answers that the real tools gave, refusals included.

The first line of tests/answers/PROJECT-VERSION.jsonl lists unique ids. Each other line holds a
command's arguments, then what it selected (a hexadecimal bit mask over that list, or null for a
refusal), and perhaps a definition that was added to selectors.yml and chosen with --selector.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml

from pytest_selectors.support.settings import Settings
from tests import tools
from tests.accuracy import graphs
from tests.differential.case import Answer, Case, Product
from tests.differential.live import Dbt

FILES = sorted((Path(__file__).parents[1] / "answers").glob("*.jsonl"))


def recorded(file: Path, tool: str, project: Path) -> Iterator[tuple[Case, Answer]]:
    ids, *rows = map(json.loads, file.read_text().splitlines())
    for arguments, mask, *definition in rows:
        case = Case((tool, *arguments))
        if definition:
            probe = yaml.safe_dump(
                [{"name": "probe", "definition": definition[0]}], sort_keys=False
            )
            added = "".join(f"  {line}\n" for line in probe.splitlines())
            text = (project / "selectors.yml").read_text() + added
            case = Case((*case.words, "--selector", "probe"), selectors=text)
        chosen = mask and frozenset(id for bit, id in enumerate(ids) if int(mask, 16) >> bit & 1)
        yield case, Answer(chosen)


def assert_reproduced(cases, product_for) -> None:
    mismatches = []
    for case, answer in cases:
        difference = product_for(case).ask(case).against(answer)
        if difference:
            mismatches.append(f"{case.line}: {difference}")
    assert cases
    assert not mismatches, "\n".join(mismatches)


def name_of(file: Path) -> str:
    return file.stem.partition("-")[0]


def is_dataform(file: Path) -> bool:
    return (tools.PROJECTS / name_of(file) / tools.RECORDED_GRAPH).exists()


def version_of(file: Path) -> str:
    return file.stem.partition("-")[2]


def needs_baseline(file: Path) -> bool:
    return "--state" in file.read_text()


DBT_1 = [file for file in FILES if version_of(file).startswith("1.")]
DBT_2 = [file for file in FILES if version_of(file).startswith("2.")]


@pytest.mark.parametrize("file", DBT_1, ids=lambda f: f.stem)
def test_dbt_1_on_a_recorded_graph(file, tmp_path):
    name, version = name_of(file), version_of(file)
    if needs_baseline(file):
        graphs.restore(f"{name}_prev", version, tmp_path)
    project = graphs.restore(name, version, tmp_path)

    def product_in(folder):
        return Product(folder, Settings(dbt="absent", manifest=folder / "target/manifest.json"))

    shared = product_in(project)

    def product_for(case):
        if "--target" not in case.words and "--vars" not in case.words:
            return shared
        # A given manifest serves one context.
        graph = graphs.graph_for(name, version, case.words)
        return product_in(graphs.restore(graph, version, Path(tempfile.mkdtemp(dir=tmp_path))))

    assert_reproduced(list(recorded(file, "dbt", project)), product_for)


@pytest.mark.slow
@pytest.mark.parametrize("version", graphs.PROJECTS)
def test_the_recorded_graphs_are_what_dbt_writes(version, tmp_path):
    """If not, run `python -m tests.accuracy.graphs`."""
    for project, manifest in graphs.parsed_now(version, tmp_path).items():
        expected = graphs.recorded(project, version)
        manifest["metadata"]["dbt_version"] = version  # a later patch may be installed
        differing = [section for section in manifest if manifest[section] != expected.get(section)]
        assert not differing, project


@pytest.mark.parametrize("file", DBT_2, ids=lambda f: f.stem)
@pytest.mark.slow
def test_dbt_2(file, tmp_path):
    executable = tools.dbt("2.0")
    if needs_baseline(file):
        Dbt(executable).parse(tools.copy_project(f"{name_of(file)}_prev", tmp_path))
    project = tools.copy_project(name_of(file), tmp_path)
    product = Product(project, Settings(dbt=executable))
    cases = list(recorded(file, "dbt", project))
    product.prefetch([case for case, _ in cases])
    assert_reproduced(cases, lambda case: product)


@pytest.mark.parametrize("graph", ["live", "recorded"])
@pytest.mark.parametrize("file", [f for f in FILES if is_dataform(f)], ids=lambda f: f.stem)
@pytest.mark.slow
def test_dataform(file, graph, tmp_path):
    project = tools.copy_project(name_of(file), tmp_path)
    if graph == "live":
        settings = Settings(dataform=tools.dataform())
    else:
        settings = Settings(manifest=project / tools.RECORDED_GRAPH)
    product = Product(project, settings)
    assert_reproduced(list(recorded(file, "dataform", project)), lambda case: product)
