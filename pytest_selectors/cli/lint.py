"""`pytest-selectors lint`."""

from __future__ import annotations

from argparse import Namespace

from pytest_selectors.checks import lint
from pytest_selectors.checks.audits import tags
from pytest_selectors.cli.options import survey_of, with_context_of_specs
from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.report.terminal import findings_text
from pytest_selectors.report.text import plural
from pytest_selectors.resolve import doubts


def run(options: Namespace) -> int:
    survey = with_context_of_specs(survey_of(options))
    survey.open_projects()
    selectors, jobs = survey.selectors(), survey.inventory.own_jobs()
    survey.prepare(selectors, jobs)
    findings = [lint.in_selector(trap, survey) for trap in survey.project.traps()]
    for selector in selectors:
        findings += lint.of_listing(survey, selector)
    unread: list[Call] = []
    for job in jobs:
        linted = lint.of_job(survey, job)
        findings += linted.findings
        unread += linted.unread
    findings = lint.distinct([*findings, *tags.findings(survey.project)])
    findings.sort(key=lambda finding: finding.at or Location(""))

    if findings or unread:
        print(findings_text([*findings, *doubts.unread(unread)], options.verbose), end="\n\n")
    total = plural(len(findings), "finding") if findings or unread else "No findings"
    subjects = f"{plural(len(selectors), 'selector')}, {plural(len(jobs), 'job')}"
    tag_count = plural(len(survey.project.graph.by_tag), "tag")
    places = len({call.at for call in unread})
    ending = f"; {plural(places, 'call')} could not be read." if unread else "."
    print(f"{total} in {subjects} and {tag_count}{ending}")
    return int(bool(findings or unread))
