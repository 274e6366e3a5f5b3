"""The guard's rules. Each lists today's gaps, and only one that the lock lacks fails."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_selectors.checks.guard.builders import Builders
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.rules.apart import ApartRule
from pytest_selectors.checks.guard.rules.base import GuardRule
from pytest_selectors.checks.guard.rules.coverage import BuiltRule, FreshRule, TestedRule
from pytest_selectors.checks.guard.rules.in_order import InOrderRule
from pytest_selectors.checks.guard.rules.reads import ReadsRule
from pytest_selectors.checks.guard.rules.syntax import SyntaxRule
from pytest_selectors.checks.guard.subjects import Today

# A fault of syntax comes first, as it often causes the others.
RULES = SyntaxRule, BuiltRule, ReadsRule, TestedRule, FreshRule, ApartRule, InOrderRule


def rules_of(today: Today, pasts: Sequence[Past]) -> list[GuardRule]:
    builders = Builders(today, pasts[0].recording.tags if pasts else None)
    return [rule(today, builders, pasts) for rule in RULES if rule.name not in today.keys.skip]
