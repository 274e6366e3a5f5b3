"""Cosmos task groups for tests: written out, or drawn at random from a project's own words."""

import yaml
from msgspec import Struct

RUNNABLE = ("model", "seed", "snapshot")
SELECTORS = 30  # drawn for each project


class Made(Struct, frozen=True):
    """A call of one of Cosmos's classes, or of a function that cannot be followed."""

    name: str
    positional: tuple = ()
    keywords: dict = {}


def as_source(value):
    if isinstance(value, Made):
        given = [*map(as_source, value.positional)]
        given += [f"{key}={as_source(one)}" for key, one in value.keywords.items()]
        return f"{'' if '.' in value.name else 'cosmos.'}{value.name}({', '.join(given)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {as_source(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_source, value))}]"
    return value if str(value).startswith("cosmos.constants.") else repr(value)


def member(name):
    return f"cosmos.constants.{name}"


def group(folder, execution=None, operator_args=None, **render):
    """A DbtTaskGroup with a manifest, so in manifest mode unless `load_method` says otherwise."""
    project = {
        "dbt_project_path": str(folder),
        "manifest_path": f"{folder}/target/manifest.json",
        "install_dbt_deps": False,
    }
    profile = {
        "profile_name": yaml.safe_load((folder / "dbt_project.yml").read_text())["profile"],
        "target_name": "dev",
        "profiles_yml_filepath": f"{folder}/profiles.yml",
    }
    render["invocation_mode"] = member("InvocationMode.SUBPROCESS")
    keywords = {
        "project_config": Made("ProjectConfig", (), project),
        "profile_config": Made("ProfileConfig", (), profile),
        "execution_config": Made("ExecutionConfig", (), execution or {}),
        "render_config": Made("RenderConfig", (), render),
        "operator_args": {"install_deps": False} | (operator_args or {}),
    }
    return Made("DbtTaskGroup", (), keywords)


class RandomCases:
    """Mostly forms that teams write, and some of each kind that Cosmos misreads."""

    def __init__(self, project, source):
        self._project = project
        self._random = source
        self._nodes = sorted(project.graph.nodes.values(), key=lambda node: node.id)
        self._runnable = [node for node in self._nodes if node.kind in RUNNABLE]

    def group(self, **render):
        execution, operator_args = {}, {}
        if self._chance(0.15):
            render["selector"] = f"drawn_{self._random.randrange(SELECTORS)}"
        elif self._chance(0.9):
            render["select"] = self._items()
        if self._chance(0.1 if "selector" in render else 0.35):
            render["exclude"] = self._items()
        self._maybe(render, "test_behavior", "TestBehavior", "AFTER_ALL BUILD NONE", 0.6)
        self._maybe(render, "source_rendering_behavior", "SourceRenderingBehavior", _SOURCES)
        self._maybe(render, "seed_rendering_behavior", "SeedRenderingBehavior", "NONE RENDER_ONLY")
        self._maybe(execution, "test_indirect_selection", "TestIndirectSelection", _INDIRECT)
        self._maybe(execution, "execution_mode", "ExecutionMode", "WATCHER", 0.08)
        for key in _SWITCHES:
            if self._chance(0.4):
                render[key] = self._chance(0.6)
        if self._chance(0.1):
            operator_args["exclude"] = self._term()
        if self._chance(0.05):
            operator_args["indirect_selection"] = "cautious"
        return group(self._project.folder, execution, operator_args, **render)

    def selectors(self):
        return [{"name": f"drawn_{n}", "definition": self._definition()} for n in range(SELECTORS)]

    def _definition(self, depth=0):
        if self._chance(0.3 + 0.55 * depth):
            return self._criterion(depth)
        parts = [self._definition(depth + 1) for _ in range(self._random.randint(1, 2))]
        if self._chance(0.4):
            parts.append({"exclude": [self._definition(depth + 1)]})
        while sum(isinstance(part, dict) and "exclude" in part for part in parts) > 1:
            parts.pop()  # dbt allows one
        return {self._random.choice(["union", "union", "intersection"]): parts}

    def _criterion(self, depth):
        node = self._random.choice(self._runnable)
        method, value = self._random.choice(
            [
                *[("tag", self._tag())] * 3,
                *[("path", node.file.rpartition("/")[0])] * 2,
                ("fqn", ".".join(node.fqn)),
                ("fqn", self._random.choice([node.name, "*"])),
                ("config.materialized", node.materialized),
                ("package", node.package),
            ]
        )
        if self._chance(0.3):
            return self._random.choice([self._with_operators(f"{method}:{value}"), {method: value}])
        written = {"method": method, "value": value}
        if self._chance(0.3):
            direction = self._random.choice(["parents", "children", "childrens_parents"])
            written[direction] = True
            if direction != "childrens_parents" and self._chance(0.4):
                written[f"{direction}_depth"] = self._random.randint(1, 2)
        if self._chance(0.15):
            written["exclude"] = [self._criterion(depth + 1)]
        return written

    def _items(self):
        items = []
        for _ in range(self._random.choice([1, 1, 1, 2, 3])):
            item = self._term()
            if self._chance(0.2):
                item += self._random.choice(",,,,,, ") + self._term()
            items.append(item)
        return items

    def _term(self):
        node = self._random.choice(self._runnable)
        other = self._random.choice(self._nodes)
        folder = node.file.rpartition("/")[0]
        common = [node.name, node.name, f"tag:{self._tag()}", f"tag:{self._tag()}", node.file]
        common += [f"path:{folder}", f"config.materialized:{node.materialized}", other.names[0]]
        rare = [
            *(folder, f"{folder}/", f"{folder}/*", f"path:{folder[:-1]}", folder.split("/")[-1]),
            *(".".join(node.fqn), ".".join(node.fqn[1:]), f"fqn:{'.'.join(node.fqn)}"),
            *(f"fqn:{node.name}", f"{node.name[:3]}*", f"tag:{self._tag()[:3]}*"),
            *(f"package:{node.package}", node.package, f"resource_type:{other.kind}"),
            *(f"file:{node.name}.sql", f"{node.name}.sql", other.names[0].partition(".")[0]),
            *("config.meta.tier:1", "config.meta.pii:true", f"config.tags:{self._tag()}"),
        ]
        return self._with_operators(self._random.choice(rare if self._chance(0.25) else common))

    def _with_operators(self, criterion):
        shapes = [*["{}"] * 8, "+{}", "{}+", "+{}+", "1+{}", "{}+1", "2+{}+2", "0+{}", "@{}"]
        return self._random.choice(shapes).format(criterion)

    def _tag(self):
        return self._random.choice(sorted(self._project.graph.by_tag))

    def _maybe(self, settings, key, kind, members, odds=0.25):
        if self._chance(odds):
            settings[key] = member(f"{kind}.{self._random.choice(members.split())}")

    def _chance(self, odds):
        return self._random.random() < odds


_SOURCES = "ALL WITH_TESTS_OR_FRESHNESS"
_INDIRECT = "CAUTIOUS BUILDABLE EMPTY"
_SWITCHES = (
    "should_detach_multiple_parents_tests",
    "ephemeral_models_as_empty_operator",
    "source_pruning",
)
