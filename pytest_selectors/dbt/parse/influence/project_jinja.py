"""The effects of a project's macros and vars, each worked out once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from pytest_selectors.dbt.parse.influence import effects as sinks
from pytest_selectors.dbt.parse.influence.effects import ANY_FUNCTION, ARGUMENTS, CONTROL, Effects
from pytest_selectors.dbt.parse.influence.flow import TemplateFlow
from pytest_selectors.dbt.parse.influence.handed import Handed, written_in
from pytest_selectors.dbt.parse.influence.macros import MacroLibrary, parse_template, words_of
from pytest_selectors.dbt.parse.influence.names import EDGES, GLOBALS
from pytest_selectors.dbt.parse.influence.values import ANY_VAR, ANY_VARIABLE
from pytest_selectors.errors import Location

#: The templates that vars hold, by the var's name.
VarTemplates = Mapping[str, Sequence[tuple[str, Location]]]
_WHOLE_KINDS = GLOBALS | {"var": (ANY_VAR,), "env_var": (ANY_VARIABLE,)}


class ProjectJinja:
    """Follows templates into the macros and vars that they use, even where those form a cycle."""

    def __init__(
        self,
        macros: MacroLibrary,
        packages: frozenset[str],
        vars: VarTemplates,
        flow: type[TemplateFlow] = TemplateFlow,
    ) -> None:
        self._flow = flow
        self.macros = macros
        self.packages = packages
        self._vars = vars
        self._finished: dict[str, Effects] = {}
        self._estimates: dict[str, Effects] = {}  # they only grow, from one round to the next
        self._visited: set[str] = set()  # in this round
        self._open: set[str] = set()
        self._met_cycle = False

    def of_template(self, text: str, at: Location) -> Effects:
        try:
            return self._follow(text, at)
        except RecursionError:
            self._estimates, self._visited, self._open = {}, set(), set()
            return self._unreadable(" ".join([*_WHOLE_KINDS, "ref"]), at)

    def of_text(self, text: str, at: Location) -> Effects:
        return self._once(f"text {at.file} {text}", partial(self._follow, text, at))

    def of_macro(self, name: str, handed: Handed | None = None) -> Effects:
        if name == ANY_FUNCTION:
            return self._once("any macro", self._follow_every_macro)
        handed = handed or {}
        return self._once(f"macro {name} {handed}", partial(self._follow_macro, name, handed))

    def of_var(self, name: str | None) -> Effects:
        """dbt renders a var's value where it is used. None stands for a computed name."""
        effects = Effects()
        for each in [name] if name else self._vars:
            for text, at in self._vars.get(each, ()):
                effects.merge(self.of_text(text, at))
        return effects

    def _follow(self, text: str, at: Location) -> Effects:
        template = parse_template(text)
        if template is None:
            return self._unreadable(text, at)
        return self._flow(self, at).follow(template)

    def _follow_macro(self, name: str, handed: Handed) -> Effects:
        effects = Effects()
        for file, macro in self.macros.definitions(name):
            start = Location(file, 1)
            if macro is None:
                effects.merge(self._unreadable(self.macros.texts[file], start))
            else:
                effects.merge(self._flow(self, start).follow(written_in(macro, handed)))
        return effects

    def _follow_every_macro(self) -> Effects:
        effects = Effects(calls_unnamed=True)
        for name in self.macros.names:
            effects.merge(self.of_macro(name))
        return effects

    def _unreadable(self, text: str, at: Location) -> Effects:
        """A piece of a template, say. All that it names may reach all that it names."""
        words = words_of(text)
        reads = {ARGUMENTS: at, CONTROL: at}
        for word in words & _WHOLE_KINDS.keys():
            reads |= dict.fromkeys(_WHOLE_KINDS[word], at)
        effects = Effects(calls_unnamed=True)
        for name in sorted(words.intersection(self.macros.names)):
            reads |= effects.absorb(self.of_macro(name), reads, reads)
        for sink in (sinks.SEEN, sinks.RESULT, sinks.GUARD, sinks.MERGES_NAMES):
            effects.add(sink, reads)
        if not words.isdisjoint([*EDGES, "config"]):
            effects.add(sinks.GRAPH, reads)
        return effects

    def _once(self, key: str, follow: Callable[[], Effects]) -> Effects:
        if key in self._finished:
            return self._finished[key]
        if self._open:
            return self._estimate(key, follow)
        size = None
        while True:
            self._visited, self._met_cycle = set(), False
            self._estimate(key, follow)
            size, before = sum(effects.size for effects in self._estimates.values()), size
            if size == before or not self._met_cycle:
                break
        self._finished |= self._estimates
        self._estimates = {}
        return self._finished[key]

    def _estimate(self, key: str, follow: Callable[[], Effects]) -> Effects:
        estimate = self._estimates.setdefault(key, Effects())
        self._met_cycle |= key in self._open
        if key not in self._visited:
            self._visited.add(key)
            self._open.add(key)
            estimate.merge(follow())
            self._open.remove(key)
        return estimate
