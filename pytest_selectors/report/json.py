"""The JSON report. Stored reports outlive releases, so keys are only ever added.

Every key is spelled out here, so that renaming a field in `findings` cannot change the format.
"""

from __future__ import annotations

from msgspec import Struct

from pytest_selectors.errors import Location
from pytest_selectors.model.findings import (
    Finding,
    GraphFacts,
    JobFacts,
    Offender,
    Outcome,
    PythonTest,
)
from pytest_selectors.report.git import git_state
from pytest_selectors.report.record import RunRecord, plugin_version
from pytest_selectors.report.text import json_text

FORMAT_VERSION = 1


class _SelectedNode(Struct, gc=False):
    """A selected node's keys. A report can hold 50,000 of them, which are slow as dicts."""

    id: str
    name: str
    type: str
    tags: tuple[str, ...]
    materialized: str | None


def render(run: RunRecord) -> str:
    git = git_state(run.root)
    report = {
        "format_version": FORMAT_VERSION,
        "plugin_version": plugin_version(),
        "created": run.created.isoformat(timespec="seconds"),
        "verdict": run.verdict,
        "complete": not run.gaps,
        "gaps": [{"file": gap.file or None, "cause": gap.cause} for gap in run.gaps],
        "git": {"commit": git.commit, "dirty": git.dirty} if git else None,
        "graphs": [_graph(run, graph) for graph in run.graphs.values()],
        "checks": [_check(run, outcome) for outcome in run.outcomes],
        "tests": [_test(run, test) for test in run.tests],
        "other_failures": run.other_failures,
        "scheduled": [_job(run, job) for job in run.scheduled],
    }
    return json_text(report, indent=2) + "\n"


def _graph(run: RunRecord, graph: GraphFacts) -> dict[str, object]:
    return {
        "fingerprint": graph.fingerprint,
        "baseline_fingerprint": graph.baseline,
        "project": graph.project,
        "folder": run.path(graph.folder),
        "tool": graph.tool,
        "release": graph.release,
        "target": graph.target,
        "answered_by": graph.answered_by,
    }


def _check(run: RunRecord, outcome: Outcome) -> dict[str, object]:
    return {
        "name": outcome.name,
        "at": _at(run, outcome.at),
        "description": outcome.description,
        "selection": outcome.selection,
        "targets": run.targets(outcome),
        "rules": [{"key": rule.key, "value": rule.value} for rule in outcome.rules],
        "waivers": [
            {"rule": waiver.rule, "select": waiver.select, "reason": waiver.reason}
            for waiver in outcome.waivers
        ],
        "verdict": "failed" if outcome.findings else "skipped" if outcome.told_under else "passed",
        "told_under": outcome.told_under or None,
        "known_gaps": [_finding(run, finding) for finding in outcome.known_gaps],
        "findings": [_finding(run, finding) for finding in outcome.findings],
        "counts": run.counts(outcome),
        "selected": [
            {"graph": fingerprint, "nodes": _nodes(run, fingerprint, ids)}
            for fingerprint, ids in outcome.selected.items()
        ],
        "jobs": {name: sorted(ids) for name, ids in outcome.jobs.items()},
    }


def _nodes(run: RunRecord, fingerprint: str, ids: tuple[str, ...]) -> list[_SelectedNode]:
    return [
        _SelectedNode(id, node.name, node.kind, node.tags, node.materialized)
        for id, node in run.facts(fingerprint, sorted(ids)).items()
    ]


def _finding(run: RunRecord, finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "summary": finding.summary,
        "at": _at(run, finding.at),
        "offenders": [_offender(offender) for offender in finding.offenders],
        "notes": finding.notes,
    }


def _offender(offender: Offender) -> dict[str, object]:
    return {
        "id": offender.id or None,
        "name": offender.name,
        "mark": offender.mark,
        "reason": offender.reason,
        "per_job": [{"job": one.job, "reason": one.reason} for one in offender.per_job],
    }


def _test(run: RunRecord, test: PythonTest) -> dict[str, object]:
    return {
        "name": test.name,
        "at": _at(run, test.at),
        "verdict": test.verdict,
        "message": test.message,
    }


def _job(run: RunRecord, job: JobFacts) -> dict[str, object]:
    return {
        "name": job.name,
        "at": _at(run, job.at),
        "schedule": job.written_schedule or None,
        "schedule_in_words": job.schedule or None,
        "members": sorted(set[str]().union(*job.members.values())),
        "problem": job.problem or None,
    }


def _at(run: RunRecord, at: Location | None) -> dict[str, object] | None:
    if at is None:
        return None
    return {"file": run.path(at.file), "line": at.line or None}
