"""The HTML report: one page that holds its data, styles and scripts, and fetches nothing."""

from __future__ import annotations

from html import escape
from importlib.resources import files
from string import Template

from pytest_selectors.model.findings import Finding, Outcome, PythonTest
from pytest_selectors.report.git import git_state
from pytest_selectors.report.lineage import picture
from pytest_selectors.report.matrix import matrix_views, named_by_check
from pytest_selectors.report.page_tables import PageTables
from pytest_selectors.report.record import INCOMPLETE, RunRecord, gap_text, plugin_version
from pytest_selectors.report.terminal import summary_of
from pytest_selectors.report.text import SIGNS, json_text

MAX_BOXES = 40
_SCRIPTS = (
    "vendor/dagre.min.js",
    "dom.js",
    "address.js",
    "search.js",
    "lineage.js",
    "check.js",
    "checks.js",
    "matrix.js",
    "model.js",
    "page.js",
)


def render(run: RunRecord) -> str:
    tables = PageTables(run)
    checks = [_check(run, outcome, tables) for outcome in run.outcomes]
    checks += [_python_test(run, test) for test in run.tests]
    checks.sort(key=lambda check: check["verdict"] != "failed")
    views = matrix_views(run, tables)
    parents, waits = _lineage_and_waits(run, tables)
    data = {
        "about": _about(run),
        "incomplete": INCOMPLETE,
        "gaps": [gap_text(gap) for gap in run.gaps],
        "signs": SIGNS,
        "checks": checks,
        "views": views,
        "parents": parents,
        "waits": waits,
        "nodes": tables.nodes.values(),
        "jobs": tables.jobs.values(),
        "jobReasons": tables.job_reasons.values(),
        "texts": tables.texts.values(),
    }
    return Template(_asset("page.html")).substitute(
        verdict=run.verdict,
        headline=escape(run.headline),
        style=_asset("page.css"),
        licence=_asset("vendor/dagre.LICENSE"),
        script="\n".join(map(_asset, _SCRIPTS)),
        # Without a "<", nothing in the data can end its element or open a comment.
        data=json_text(data).replace("<", "\\u003c"),
    )


def _about(run: RunRecord) -> list[str]:
    facts = [f"{run.created:%Y-%m-%d %H:%M} UTC"]
    git = git_state(run.root)
    if git:
        facts.append(f"commit {git.commit[:10]}{' with local changes' if git.dirty else ''}")
    return [*facts, *run.contexts(), f"pytest-selectors {plugin_version()}"]


def _lineage_and_waits(
    run: RunRecord, tables: PageTables
) -> tuple[dict[int, list[int]], dict[int, int]]:
    """By key, the parents of every node but the tests, and the text of its longest wait."""
    parents: dict[int, list[int]] = {}
    waits = {}
    for graph in run.graphs.values():
        for id, node in graph.nodes.items():
            if node.is_test:
                continue
            tables.node(id, node)
            key = tables.keys.position(id)
            parents[key] = sorted({*parents.get(key, ()), *map(tables.keys.position, node.parents)})
            if id in graph.longest_waits:
                waits[key] = tables.texts.position(graph.longest_waits[id])
    return parents, waits


def _check(run: RunRecord, outcome: Outcome, tables: PageTables) -> dict[str, object]:
    verdict, summary = "passed", run.tally(outcome)
    if outcome.findings:
        verdict, summary = "failed", summary_of(outcome)
    elif outcome.told_under:
        verdict, summary = "skipped", f"Its failure is shown under {outcome.told_under}."
    selected = []
    for fingerprint, ids in outcome.selected.items():
        graph = run.graphs.get(fingerprint)
        nodes = [tables.node(id, node) for id, node in run.facts(fingerprint, ids).items()]
        selected.append({"target": graph and graph.target, "nodes": nodes})
    return {
        "address": run.address(outcome),
        "name": outcome.name,
        "file": run.path(outcome.at.file),
        "at": run.place(outcome.at),
        "verdict": verdict,
        "description": summary if verdict == "skipped" else outcome.description.strip(),
        "selection": outcome.selection,
        "targets": run.targets(outcome),
        "summary": summary,
        "tally": run.tally(outcome),
        "findings": [_finding(run, outcome, finding, tables) for finding in outcome.findings],
        "knownGaps": [_finding(run, outcome, gap, tables) for gap in outcome.known_gaps],
        "picture": _picture(run, outcome, tables),
        "jobs": [tables.job(named_by_check(job, outcome)) for job in outcome.job_facts],
        "rules": outcome.rules,
        "waivers": outcome.waivers,
        "selected": selected,
    }


def _python_test(run: RunRecord, test: PythonTest) -> dict[str, object]:
    return {
        "address": test.name,
        "name": test.name.partition("::")[2] or test.name,
        "file": run.path(test.at.file),
        "at": run.place(test.at),
        "verdict": test.verdict,
        "description": test.message,
        "tally": "a test in Python",
        "summary": test.message or "a test in Python",
    }


def _finding(
    run: RunRecord, outcome: Outcome, finding: Finding, tables: PageTables
) -> dict[str, object]:
    offenders = []
    for node in finding.offenders:
        reason = tables.texts.position(node.reason)
        offenders.append((node.mark, node.name, reason, tables.per_job(node.per_job)))
    return {
        "summary": finding.summary,
        "at": run.place(finding.at) if finding.at and finding.at != outcome.at else "",
        "offenders": offenders,
        "notes": finding.sentences,
    }


def _picture(run: RunRecord, outcome: Outcome, tables: PageTables) -> dict[str, object]:
    drawn = picture(run, outcome, MAX_BOXES)
    boxes = []
    for box in drawn.boxes:
        reasons = [tables.texts.position(reason) for reason in box.reasons]
        boxes.append(
            (tables.texts.position(box.name), box.role, reasons, tables.per_job(box.per_job))
        )
    return {"boxes": boxes, "edges": drawn.edges, "caption": drawn.caption}


def _asset(name: str) -> str:
    return files("pytest_selectors.report").joinpath(f"assets/{name}").read_text(encoding="utf-8")
