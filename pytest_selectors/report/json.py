"""The JSON report. Stored reports outlive releases, so keys are only ever added.

Every key is spelled out here, so that renaming a field in `findings` cannot change the format.
"""

from __future__ import annotations

import json
from collections.abc import Iterator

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
MAX_INDENTED = 2**20  # bytes, past which nobody reads a report by eye
MAX_PER_JOB = 20  # offenders of one finding


def render(run: RunRecord) -> Iterator[str]:
    """The text in pieces, as a large report would take several times its size in memory."""
    start, pieces = "", _pieces(run)
    for piece in pieces:
        start += piece
        if len(start) > MAX_INDENTED:
            yield start
            yield from pieces
            return
    yield json_text(json.loads(start), indent=2) + "\n"


def _pieces(run: RunRecord) -> Iterator[str]:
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
        "tests": [_test(run, test) for test in run.tests],
        "other_failures": run.other_failures,
        "scheduled": [_job(run, job) for job in run.scheduled],
    }
    yield json_text(report).removesuffix("}") + ',"checks":['
    nodes = _NodeEntries(run)
    for index, outcome in enumerate(run.outcomes):
        yield ("," if index else "") + json_text(_check(run, outcome, nodes))
    yield "]}\n"


class _NodeEntries:
    """The entry of each selected node, made once for all the checks that select it."""

    def __init__(self, run: RunRecord) -> None:
        self._run = run
        self._entries: dict[str, dict[str, dict[str, object]]] = {}

    def of(self, fingerprint: str, ids: tuple[str, ...]) -> list[dict[str, object]]:
        entries = self._entries.setdefault(fingerprint, {})
        for id, node in self._run.facts(fingerprint, set(ids) - entries.keys()).items():
            entries[id] = {
                "id": id,
                "name": node.name,
                "type": node.kind,
                "tags": node.tags,
                "materialized": node.materialized,
            }
        return [entries[id] for id in sorted(ids)]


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
        "longest_waits": dict(sorted(graph.longest_waits.items())),
    }


def _check(run: RunRecord, outcome: Outcome, nodes: _NodeEntries) -> dict[str, object]:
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
        "verdict": _verdict(outcome),
        "told_under": outcome.told_under or None,
        "known_gaps": [_finding(run, finding) for finding in outcome.known_gaps],
        "findings": [_finding(run, finding) for finding in outcome.findings],
        "counts": run.counts(outcome),
        "selected": [
            {"graph": fingerprint, "nodes": nodes.of(fingerprint, ids)}
            for fingerprint, ids in outcome.selected.items()
        ],
        "jobs": {name: sorted(ids) for name, ids in outcome.jobs.items()},
    }


def _verdict(outcome: Outcome) -> str:
    if outcome.findings:
        return "failed"
    return "skipped" if outcome.told_under else "passed"


def _finding(run: RunRecord, finding: Finding) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "summary": finding.summary,
        "at": _at(run, finding.at),
        "offenders": [
            _offender(node, index < MAX_PER_JOB) for index, node in enumerate(finding.offenders)
        ],
        "notes": finding.sentences,
    }


def _offender(offender: Offender, has_jobs: bool) -> dict[str, object]:
    per_job = offender.per_job if has_jobs else ()
    return {
        "id": offender.id or None,
        "name": offender.name,
        "mark": offender.mark,
        "reason": offender.reason,
        "per_job": [{"job": one.job, "reason": one.reason} for one in per_job],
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
