"""python -m benchmarks.accidents: how many seeded accidents the spec from `init` catches.

The real tool says whether an edit changes what is built. Only those that do are counted.
"""

import argparse
import copy
import random
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks.accidents import projects
from benchmarks.accidents.files import Files, command_words, files_of, graph_files, save
from benchmarks.accidents.kinds import ROUNDS, NoPlace
from benchmarks.accidents.projects import Pick, Project
from benchmarks.team import Team, git
from tests import tools
from tests.differential import live
from tests.differential.case import Case

# Each project, and its share of the accidents in hundredths.
PROJECTS = [(projects.dataform, 8), *[(projects.by_default, 14)] * 2]
PROJECTS += [(projects.scheduled, 16)] * 4
MAX_ROUNDS = 50
STORED = ["config.materialized:table", "config.materialized:incremental", "resource_type:snapshot"]
NODE, CAUSE, VAGUE, GREEN = VERDICTS = "names a node", "names the cause", "red only", "green"

Built = dict[str, frozenset[str]]  # by job or selector, the ids that it would execute


class Refused(Exception):
    """The tool itself stops at this edit, so it needs no guard."""


class Oracle:
    """Asks the real tool about the project that is saved in `folder`."""

    def __init__(self, tool: live.Dbt | live.Dataform, folder: Path) -> None:
        self._tool = tool
        self._folder = folder
        self._parsed: Files = {}
        self._answers: dict[str, frozenset[str]] = {}

    def built(self, project: Project, before: Project) -> Built:
        """A job that has lost its schedule builds nothing. Each selector counts as built."""
        graph = graph_files(project)
        built = {}
        for name in project.selectors:
            built[f"selector {name}"] = self._ask(Pick(selector=name), project, graph)
        for name, job in project.jobs.items():
            if not job.is_off and job.cron == before.jobs[name].cron:
                answers = [self._ask(command, project, graph) for command in job.commands]
                built[name] = frozenset().union(*answers)
        if project.tool == "dbt":
            stored = self._ask(
                Pick(STORED, verb="ls", flags=["--indirect-selection=empty"]), project, graph
            )
            built["tables in no job"] = stored.difference(*(built.get(n, ()) for n in project.jobs))
        return built

    def _ask(self, pick: Pick, project: Project, graph: Files) -> frozenset[str]:
        words = tuple(command_words(pick, project.tool))
        selector = project.selectors.get(pick.selector or pick.selector_on_some_runs)
        stands_alone = selector and not any("selector:" in word for word in selector.select)
        definitions = selector if stands_alone else (project.selectors, project.default)
        key = repr([words, None if pick.select and not selector else definitions, graph])
        if key not in self._answers:
            if project.tool == "dbt" and graph != self._parsed:
                self._parsed = {}
                self._answer(("dbt", "parse"))
                self._parsed = graph
            self._answers[key] = self._answer(words)
        return self._answers[key]

    def _answer(self, words: tuple[str, ...]) -> frozenset[str]:
        answer = self._tool.ask(Case(words), self._folder)
        if answer.ids is None:
            raise Refused(answer.cause)
        return answer.ids


@dataclass
class Result:
    """What pytest made of one accident."""

    kind: str
    verdict: str
    log: str


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accidents", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--projects", type=int, nargs="+", default=range(len(PROJECTS)))
    parser.add_argument("--out", type=Path, default=Path("build/accidents"), help="for the logs")
    options = parser.parse_args()
    if not tools.has_dataform():
        parser.error("run `python -m tests.tools DIR dataform`, and set SELECTORS_TOOLS to DIR")
    options.out.mkdir(parents=True, exist_ok=True)
    results: list[Result] = []
    for number in options.projects:
        make, share = PROJECTS[number]
        rng = random.Random(f"{options.seed} {number}")
        project = make(rng)
        # A new process for each project, as dbt slows down with every call.
        with live.planning(tools.dbt()) as dbt, tempfile.TemporaryDirectory() as scratch:
            tool = dbt if project.tool == "dbt" else live.Dataform(tools.dataform())
            found = accidents_in(project, tool, Path(scratch), rng)
            for result in islice(found, options.accidents * share // 100):
                results.append(result)
                log = options.out / f"{len(results):03}-{result.kind}.txt"
                log.write_text(result.log)
                print(f"{log}: {result.verdict}", flush=True)
    print_table(results)


def accidents_in(
    project: Project, tool: live.Dbt | live.Dataform, scratch: Path, rng: random.Random
) -> Iterator[Result]:
    team = after_init(project, scratch)
    oracle = Oracle(tool, team.project)
    saved = original = files_of(project)
    before = oracle.built(project, project)
    for kind, edited, cause in distinct_edits(project, rng):
        files = files_of(edited)
        save(files, team.project, saved)
        saved = files
        try:
            after = oracle.built(edited, project)
        except Refused:
            continue
        changes = {name: ids ^ after.get(name, frozenset()) for name, ids in before.items()}
        changed = [name for name in changes if changes[name]]
        if not changed:
            continue
        run = team.pytest()
        names = sorted({name_of(id) for name in changed for id in changes[name]})
        edits = sorted({name for name, _ in files.items() ^ original.items()})
        log = f"Edited: {edits}\nChanged: {changed}\nNodes: {names}\n\n{run.output}"
        verdict = verdict_of(run.output, names, cause) if run.is_red else GREEN
        yield Result(kind, verdict, log)


def after_init(project: Project, scratch: Path) -> Team:
    folder = scratch / projects.PROJECT
    save(files_of(project), folder, {})
    git(folder, "init", "--quiet")
    if project.tool == "dataform":
        core = Path(tools.dataform()).parents[1] / "@dataform/core"
        shutil.copytree(core, folder / "node_modules/@dataform/core")
        (folder / "pytest.ini").write_text(f"[pytest]\nselectors_dataform = {tools.dataform()}\n")
    team = Team(folder, scratch)
    team.init()
    run = team.pytest()
    if run.is_red:
        raise SystemExit(f"red before any accident:\n{run.output}")
    return team


def distinct_edits(project: Project, rng: random.Random) -> Iterator[tuple[str, Project, str]]:
    """Each with its kind, and the words for its cause."""
    seen = [project]
    kinds = ROUNDS[project.tool]
    for _ in range(MAX_ROUNDS):
        for kind in rng.sample(kinds, len(kinds)):
            edited = copy.deepcopy(project)
            try:
                cause = kind(edited, rng)
            except NoPlace:
                continue
            if edited not in seen:
                seen.append(edited)
                yield kind.__name__, edited, cause or ""


def verdict_of(output: str, names: list[str], cause: str) -> str:
    if not set(re.findall(r"\w+", output)).isdisjoint(names):
        return NODE
    return CAUSE if cause and cause in output else VAGUE


def name_of(id: str) -> str:
    """The third part of dbt's unique id, and of Dataform's full name."""
    return id.split(".")[2]


def print_table(results: list[Result]) -> None:
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for result in sorted(results, key=lambda result: result.kind):
        rows[result.kind.replace("_", " ")][result.verdict] += 1
    rows["**All**"] = Counter(result.verdict for result in results)
    print(f"\n| Accident | drawn | {' | '.join(VERDICTS)} |\n|---|{'--:|' * 5}")
    for name, counts in rows.items():
        print(f"| {name} | {counts.total()} | {' | '.join(str(counts[v]) for v in VERDICTS)} |")


if __name__ == "__main__":
    main()
