"""Which job builds which model: the views of the page's matrix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.model.findings import GraphFacts, JobFacts, NodeFacts, Outcome
from pytest_selectors.report.page_tables import PageTables
from pytest_selectors.report.record import RunRecord, absent_node

# No job is expected to build these, so they have a row only where one selects them.
_NEVER_BUILT = frozenset(
    {"source", "exposure", "metric", "semantic_model", "saved_query", "analysis", "operation"}
    | {"declaration", "ephemeral"}
)


class MatrixColumn(Struct, frozen=True):
    """One job or selection in a view."""

    name: str
    facts: list[str]  # shown under the name: its schedule, and its target if the view has several
    job: int  # its position in the table of jobs


class MatrixView(Struct, frozen=True):
    """Jobs side by side, over the models of the graphs that they run on."""

    address: str
    name: str
    contexts: list[str]
    is_partition: bool  # whether a model in none of them, or in several, is worth a look
    problems: list[str]  # about jobs that could not be read whole
    columns: list[MatrixColumn]
    rows: list[int]  # positions in the node table


def matrix_views(run: RunRecord, tables: PageTables) -> list[MatrixView]:
    """The scheduled jobs, then the jobs of each check that has several, then all checks."""
    views = []
    if run.scheduled:
        views.append(_view(run, tables, "scheduled", "Scheduled jobs", run.scheduled))

    compared = [outcome for outcome in run.outcomes if len(outcome.job_facts) > 1]
    uses_of_name = Counter(outcome.name for outcome in compared)
    for outcome in compared:
        name = f"Jobs of {outcome.name}"
        if uses_of_name[outcome.name] > 1:
            name += f" ({run.path(outcome.at.file)})"
        views.append(_view(run, tables, run.address(outcome), name, outcome.job_facts))

    by_context = _selections_by_context(run)
    for context, selections in by_context.items():
        name = "All checks" if len(by_context) == 1 else f"All checks on {context}"
        view = _view(run, tables, f"all {context}", name, selections)
        views.append(replace(view, is_partition=False))  # checks may well look at the same models
    return views


def _selections_by_context(run: RunRecord) -> dict[str, list[JobFacts]]:
    """What the checks select on each project and target. A job that two check appears once."""
    by_context: dict[str, list[JobFacts]] = {}
    for outcome in run.outcomes:
        for job in outcome.job_facts:
            for context, members in _members_by_context(run, job).items():
                column = replace(named_by_check(job, outcome), members=members)
                columns = by_context.setdefault(context, [])
                if not any(_is_same(column, other) for other in columns):
                    columns.append(column)
    return dict(sorted(by_context.items()))


def _members_by_context(run: RunRecord, job: JobFacts) -> dict[str, dict[str, tuple[str, ...]]]:
    found: dict[str, dict[str, tuple[str, ...]]] = {}
    for fingerprint, ids in job.members.items():
        graph = run.graphs.get(fingerprint)
        found.setdefault(_context(graph) if graph else "", {})[fingerprint] = ids
    return found


def named_by_check(job: JobFacts, outcome: Outcome) -> JobFacts:
    """A plain selection has no name but that of its check."""
    return job if job.is_job or len(outcome.job_facts) > 1 else replace(job, name=outcome.name)


def _is_same(one: JobFacts, other: JobFacts) -> bool:
    is_same_job = one.is_job and (one.name, one.at) == (other.name, other.at)
    is_same_selection = bool(one.label) and one.label == other.label
    return (is_same_job or is_same_selection) and _members(one) == _members(other)


def _view(
    run: RunRecord, tables: PageTables, address: str, name: str, jobs: Sequence[JobFacts]
) -> MatrixView:
    graphs = _graphs(run, jobs)
    ids = set[str]().union(*map(_members, jobs))
    for graph in graphs:
        ids.update(id for id, node in graph.nodes.items() if _is_built(node))

    contexts = list(dict.fromkeys(map(_context, graphs)))
    columns, problems = [], []
    for job, heading in zip(jobs, _headings(jobs), strict=True):
        position = tables.job(job)
        if job.problem:
            problems.append(f"{heading} may build more than is shown: {job.problem}")
        if not job.members:
            continue
        facts = [job.schedule] if job.schedule else []
        if len(contexts) > 1:
            facts += dict.fromkeys(graph.target or graph.project for graph in _graphs(run, [job]))
        columns.append(MatrixColumn(heading, facts, position))
    rows = [tables.node(id, *_described(id, graphs)) for id in sorted(ids)]
    return MatrixView(address, name, contexts, True, problems, columns, rows)


def _headings(jobs: Sequence[JobFacts]) -> list[str]:
    """For each job, the shortest of its names that tells it from the others."""
    candidates = []
    for job in jobs:
        in_file = f"{Path(job.at.file).stem} {job.name}" if job.at else job.name
        candidates.append([job.name, in_file, job.label or in_file])
    uses = Counter(name for names in candidates for name in set(names))
    headings = []
    for names in candidates:
        unique = [name for name in names if uses[name] == 1]
        headings.append(unique[0] if unique else names[1])
    return headings


def _described(id: str, graphs: list[GraphFacts]) -> tuple[NodeFacts, str]:
    """A node and how it is built, which names the targets if they build it differently."""
    having = [graph for graph in graphs if id in graph.nodes]
    if not having:
        return absent_node(id), ""
    node = having[0].nodes[id]
    if all(graph.nodes[id].materialized == node.materialized for graph in having):
        return node, ""
    ways = [f"{_built_as(graph.nodes[id])} on {graph.target or graph.project}" for graph in having]
    return node, ", ".join(sorted(set(ways)))


def _graphs(run: RunRecord, jobs: Iterable[JobFacts]) -> list[GraphFacts]:
    used = set[str]().union(*(job.members for job in jobs))
    return [graph for fingerprint, graph in run.graphs.items() if fingerprint in used]


def _members(job: JobFacts) -> set[str]:
    return set[str]().union(*job.members.values())


def _context(graph: GraphFacts) -> str:
    return f"{graph.project}, target {graph.target}" if graph.target else graph.project


def _built_as(node: NodeFacts) -> str:
    return node.materialized or node.kind


def _is_built(node: NodeFacts) -> bool:
    return not (node.is_test or node.kind in _NEVER_BUILT or node.materialized in _NEVER_BUILT)
