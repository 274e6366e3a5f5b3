"""Other ways to resolve every selector. Run as a script in the project, by the peer's Python."""

import json
import sys
from pathlib import Path


def dbt_runner_loop() -> None:
    from dbt.cli.main import dbtRunner

    manifest = dbtRunner().invoke(["parse", "--quiet"]).result
    for name in manifest.selectors:
        assert dbtRunner(manifest=manifest).invoke(["ls", "--quiet", "--selector", name]).success


def cosmos() -> None:
    """At its best: the manifest is loaded once, and not for each selection."""
    from cosmos.config import ExecutionConfig, ProjectConfig
    from cosmos.dbt.graph import DbtGraph
    from cosmos.dbt.selector import YamlSelectors, select_nodes

    path = Path("target/manifest.json")
    project = ProjectConfig(manifest_path=path, project_name="bench")
    graph = DbtGraph(project, execution_config=ExecutionConfig(dbt_project_path=Path.cwd()))
    graph.load_from_dbt_manifest()
    definitions = json.loads(path.read_bytes())["selectors"]
    for definition in definitions.values():
        definition["definition"].pop("indirect_selection", None)  # it has no such modes
    parsed = YamlSelectors.parse(definitions)
    for name in definitions:
        selection = parsed.get_parsed(name)
        select_nodes(Path.cwd(), graph.nodes, selection["select"], selection["exclude"])


if __name__ == "__main__":
    {"dbt-runner": dbt_runner_loop, "cosmos": cosmos}[sys.argv[1]]()
