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
    written = json.dumps(json.loads(path.read_bytes())["selectors"])
    definitions = json.loads(written, object_hook=_for_cosmos)
    parsed = YamlSelectors.parse(definitions, lax_parsing_enabled=False)
    for name in definitions:
        selection = parsed.get_parsed(name)
        select = [term.replace("@fqn:", "@") for term in selection["select"]]  # else it refuses
        select_nodes(Path.cwd(), graph.nodes, select, selection["exclude"])


def _for_cosmos(mapping: dict) -> dict:
    """It has no indirect modes, and refuses the depths that dbt writes as text."""
    mapping.pop("indirect_selection", None)
    if "parents_depth" in mapping:
        mapping["parents_depth"] = int(mapping["parents_depth"])
    return mapping


if __name__ == "__main__":
    {"dbt-runner": dbt_runner_loop, "cosmos": cosmos}[sys.argv[1]]()
