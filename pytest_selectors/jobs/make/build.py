"""Follows make from a goal through its prerequisites to the recipes that run."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.make.makefile import MakeRule, ParsedMakefile
from pytest_selectors.jobs.make.text import MakeLine, lines_of, stem_of
from pytest_selectors.jobs.make.variables import MakeScope, MakeStops, MakeVariable
from pytest_selectors.jobs.shell import files
from pytest_selectors.jobs.shell.branches import join, onward
from pytest_selectors.jobs.shell.parser import SOFT_NEWLINE
from pytest_selectors.jobs.shell.runner import Ending
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import UNSEEN, is_known
from pytest_selectors.model.placeholder import placeholder, placeholders

MAX_CHAINED = 3  # pattern rules, of which each makes what the last one needs
_GENERATED = {"target", "logs", "dbt_packages", ".venv", "venv", "node_modules"}
_MAKE = re.compile(r"\$[({]MAKE[)}]")  # a line with this runs even in a dry run
_PREFIX = re.compile(r"[@+\- \t]*")


class NoSuchTarget(SelectorsError):
    """The Makefile has no rule for a goal or a prerequisite."""


class RecipeFails(Exception):
    """A recipe cannot succeed, so make goes no further."""


class Build:
    """One run of make, once it has read its files."""

    def __init__(self, make: ParsedMakefile, switches: set[str]) -> None:
        self.make, self.reading, self.runner = make, make.reading, make.runner
        self.switches = switches  # the letters of make's options
        self.begun: set[str] = set()
        self.under_way: list[str] = []
        self.failures: list[ShellState] = []
        self.sequence = self.runner.trail.sequence
        self.ended_before = self.sequence.ended
        self.ended: dict[str, frozenset[str]] = {}  # the steps that are over once a target is

    def listed_under(self, special: str) -> list[str]:
        return [name for rule in self.make.rules.get(special, []) for name in rule.needs]

    def refuse_rare_rules(self) -> None:
        """These make targets that seem to have no recipe, or change which recipes run."""
        suffixes = [*self.listed_under(".SUFFIXES"), ".sh", ".c", ".o"]
        for name, rules in self.make.rules.items():
            if name in (".DEFAULT", ".IGNORE"):
                raise SelectorsError(f"{name} cannot be followed", rules[0].at)
            for first in suffixes:
                if name.startswith(first) and name.removeprefix(first) in ["", *suffixes]:
                    raise SelectorsError("a suffix rule cannot be followed", rules[0].at)

    def rule_for(self, target: str) -> MakeRule | None:
        """The rule whose recipe makes a target, with the prerequisites of all its rules."""
        own = self.make.rules.get(target, [])
        with_recipe = [rule for rule in own if rule.recipe][-1:]
        if not with_recipe and target not in self.listed_under(".PHONY"):
            with_recipe = self._implicit(target, depth=0)
        # The prerequisites of the rule that has the recipe come first.
        rules = with_recipe + [rule for rule in own if not any(rule is r for r in with_recipe)]
        if not rules:
            return None
        needs = [name for rule in rules for name in rule.needs]
        order_only = [name for rule in rules for name in rule.order_only]
        return replace(rules[0], needs=needs, order_only=order_only)

    def _implicit(self, target: str, depth: int) -> list[MakeRule]:
        """The pattern rule that makes a target, filled in for it."""
        fitting = []
        for pattern, rule in self.make.patterns:
            folder = "" if "/" in pattern else target[: target.rfind("/") + 1]
            stem = stem_of(pattern, target[len(folder) :])
            if stem and rule.recipe:
                needs = [_filled(name, folder, stem) for name in rule.needs]
                order_only = [_filled(name, folder, stem) for name in rule.order_only]
                filled = replace(rule, needs=needs, order_only=order_only, stem=folder + stem)
                fitting.append((pattern, filled))
        if depth or any(pattern != "%" for pattern, _ in fitting):
            fitting = [(pattern, rule) for pattern, rule in fitting if pattern != "%"]
        rules = sorted((rule for _, rule in fitting), key=lambda rule: len(rule.stem))
        for rule in rules:
            if all(map(self._ought_to_exist, rule.needs + rule.order_only)):
                return [rule]
        if depth >= MAX_CHAINED:
            return []
        for rule in rules:
            needs = rule.needs + rule.order_only
            if all(self._ought_to_exist(n) or self._implicit(n, depth + 1) for n in needs):
                return [rule]
        return []

    def _ought_to_exist(self, name: str) -> bool:
        if name in self.make.rules or name in self.listed_under(".PHONY"):
            return True
        return self._exists(name, []) is not False

    def _exists(self, name: str, recipe: list[MakeLine]) -> bool | None:
        """Whether a file has this name. One that a run leaves may be there from the last."""
        path = self.make.state.path(name)
        if files.is_touched(path, self.make.state) or not is_known(name):
            return None
        if files.is_in_repository(self.reading, path):
            return True
        if self.make.rules.keys() & {".INTERMEDIATE", ".SECONDARY"}:
            made_from_it = [self.make.state.path(target) for target in self.under_way]
            if any(files.is_in_repository(self.reading, path) for path in made_from_it):
                return None  # make may do without it
        makes_it = rf"(\b(touch|mkdir|cp|mv|tee)\b[^;&|]*|>|-o) *\"?(\$@|{re.escape(name)}(?!\S))"
        if any(re.search(makes_it, line.text) for line in recipe):
            return None
        return None if name.partition("/")[0] in _GENERATED else False

    def _runs_nothing(self, target: str) -> bool:
        """Whether a prerequisite that is not known can only be files which need no making."""
        if not self.make.is_file_list(target):
            return False
        could_fit = [rule for pattern, rule in self.make.patterns if re.search("[./]", pattern)]
        if self.make.reworked.intersection(placeholders(target)):
            could_fit = [rule for _, rule in self.make.patterns]
            could_fit += [rule for rules in self.make.rules.values() for rule in rules]
        return not any(rule.recipe for rule in could_fit)

    def build(self, target: str, inherited: MakeScope, is_goal: bool = False) -> None:
        if target in self.under_way:
            raise SelectorsError(f"{target} is among its own prerequisites", self.make.at)
        if target in self.begun:
            return
        self.begun.add(target)
        if not is_known(target):
            if self._runs_nothing(target):
                return
            names = " and ".join(placeholders(target))
            raise SelectorsError(f"a target depends on {names}; give it under `with`", self.make.at)
        rule = self.rule_for(target)
        if rule:
            self._build_by(rule, target, self._scope_for(target, inherited))
        elif not self._ought_to_exist(target):
            if is_goal or not re.search(r"[./*]", target):  # so it is not a file's name
                raise NoSuchTarget(f"the Makefile has no rule for {target}", self.make.at)
            self.failures.append(onward(self.make.state, is_error=True))
            self.make.state = onward(self.make.state, f"the file {target} is there")

    def _build_by(self, rule: MakeRule, target: str, scope: MakeScope) -> None:
        if rule.refusal:
            raise SelectorsError(f"{rule.refusal} cannot be followed", rule.at)
        outer = self.make.state.steps
        self.make.state = self.make.state.named(target)
        self.under_way.append(target)
        ended = self.ended_before
        for need in rule.needs + rule.order_only:
            self.make.at = rule.at
            with self.reading.deeper(rule.at):
                self.build(need, scope)
            ended |= self.ended.get(need, frozenset())
        if rule.recipe:
            if "j" in self.switches and ".NOTPARALLEL" not in self.make.rules:
                self.sequence.ended = ended  # it waits for its prerequisites alone
            self._remake(target, rule, scope)
            ended = self.sequence.ended
        self.ended[target] = ended
        self.under_way.pop()
        self.make.state = replace(self.make.state, steps=outer)

    def _scope_for(self, target: str, inherited: MakeScope) -> MakeScope:
        owners = [name for name in self.make.own_variables if "%" in name and stem_of(name, target)]
        scope = inherited
        for owner in [*sorted(owners, key=len), target]:
            own = {}
            for name, variable in self.make.own_variables.get(owner, {}).items():
                outer = scope.get(name)
                if outer and outer.origin == "override":
                    cause = f"{name} is both overridden and a target's own"
                    raise SelectorsError(cause, self.make.at)
                if outer and outer.origin == "command line" and variable.origin != "override":
                    continue
                if variable.appends and outer and outer.text:
                    before = outer.text.replace("$", "$$") if outer.is_simple else outer.text
                    variable = replace(variable, text=f"{before} {variable.text}")
                own[name] = variable
            scope = scope.new_child(own) if own else scope
        return scope

    def _is_out_of_date(self, target: str, rule: MakeRule) -> bool | None:
        phony = self.listed_under(".PHONY")
        exists = self._exists(target, rule.recipe)
        if target in phony or exists is False or "B" in self.switches:
            return True
        for need in rule.needs:
            own = self.rule_for(need) if need in self.make.rules else None
            is_forced = own and self._exists(need, own.recipe) is False
            if need in phony or is_forced:
                return True
        return None if rule.needs or exists is None or not is_known(*phony) else False

    def _remake(self, target: str, rule: MakeRule, scope: MakeScope) -> None:
        make = self.make
        is_due = self._is_out_of_date(target, rule)
        before = make.state
        if is_due:
            self._run_recipe(target, rule, scope)
            return
        why = f"the file {target} is missing or out of date"
        make.state = onward(before, why) if is_due is None else before.switched_off()
        failures, variables = len(self.failures), dict(make.variables)
        end: ShellState | None = None
        try:
            self._run_recipe(target, rule, scope)
            end = make.state
        except MakeStops:
            self.failures.append(onward(make.state, is_error=True))
        except RecipeFails:
            pass
        if variables != dict(make.variables):
            raise SelectorsError("a recipe that may not run changes a variable", rule.at)
        if is_due is False:
            del self.failures[failures:]
            end = None
        make.state = join(before, end) or before

    def _run_recipe(self, target: str, rule: MakeRule, inherited: MakeScope) -> None:
        make = self.make
        automatic = {
            "@": target,
            "*": placeholder("*") if "%" in rule.stem else rule.stem,
            "<": "".join(rule.needs[:1]),
            "^": " ".join(dict.fromkeys(rule.needs)),
            "+": " ".join(rule.needs),
        }
        own = {name: MakeVariable(text, True, "automatic") for name, text in automatic.items()}
        scope = inherited.new_child(own)
        commands = []
        for line in rule.recipe:  # all are expanded before the first one runs
            make.at = line.at
            text = make.expand(line.text, scope)
            prefix = _prefix(line.text) + ("+" if _MAKE.search(line.text) else "")
            for command in lines_of(text, line.at, is_laid_out=False):
                if command.text.strip():
                    commands.append(MakeLine(prefix + command.text, line.at))
        if ".ONESHELL" in make.rules and commands:
            starts_make = any(_MAKE.search(line.text) for line in rule.recipe)
            commands = [_as_one_script(commands, "+" if starts_make else "")]
        variables = self._environment(scope)
        for command in commands:
            self._run_command(target, command, scope, variables)

    def _environment(self, scope: MakeScope) -> dict[str, str]:
        make = self.make
        make.exports_all = make.exports_all or ".EXPORT_ALL_VARIABLES" in make.rules
        make.is_exporting = True
        try:
            names = [n for n in make.exported_names(scope) if scope[n].origin != "environment"]
            return {name: make.value(name, scope) for name in names}
        finally:
            make.is_exporting = False

    def _run_command(
        self, target: str, command: MakeLine, scope: MakeScope, variables: dict[str, str]
    ) -> None:
        make = self.make
        prefix = _prefix(command.text)
        withheld = [name for name, is_on in make.exports.items() if not is_on and is_known(name)]
        start = make.shell_state(scope).remove(withheld).set(variables, export=True)
        text = command.text[len(prefix) :]
        if "n" in self.switches and "+" not in prefix:
            self.runner.child(text, command.at, start.switched_off())
            return
        ignores = "-" in prefix or "i" in self.switches
        was_tested = self.runner.is_tested
        self.runner.is_tested = was_tested or ignores
        try:
            ending = self.runner.child(text, command.at, start.print(UNSEEN))
        finally:
            self.runner.is_tested = was_tested
        passed, failed = ending.map(make.state.resume)
        if failed and not ignores:
            self.failures.append(failed)
        end = join(passed, failed) if ignores or "k" in self.switches else passed
        if end is None:
            raise RecipeFails
        make.state = end

    def ending(self, has_finished: bool) -> Ending:
        return Ending(self.make.state if has_finished else None, join(*self.failures))


def _prefix(text: str) -> str:
    found = _PREFIX.match(text)
    return found[0] if found else ""


def _filled(name: str, folder: str, stem: str) -> str:
    return folder + name.replace("%", stem, 1) if "%" in name else name


def _as_one_script(commands: list[MakeLine], prefix: str) -> MakeLine:
    """The recipe under `.ONESHELL`, where only the first line's prefix counts."""
    text = prefix + commands[0].text
    for command in commands[1:]:
        lacking = command.at.line - commands[0].at.line - text.count("\n")
        text += "\n" * lacking or SOFT_NEWLINE
        text += command.text[len(_prefix(command.text)) :]
    return MakeLine(text, commands[0].at)
