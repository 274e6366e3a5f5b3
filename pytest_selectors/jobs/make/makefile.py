"""Reads a Makefile's lines into variables and rules."""

from __future__ import annotations

import re
from collections import deque

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import bounded
from pytest_selectors.jobs.disk import read_text
from pytest_selectors.jobs.make.answers import Answers
from pytest_selectors.jobs.make.conditionals import Conditionals
from pytest_selectors.jobs.make.text import (
    MakeLine,
    joined,
    lines_of,
    partition,
    stem_of,
    without_comment,
)
from pytest_selectors.jobs.make.variables import MakeExpander, MakeScope, MakeVariable
from pytest_selectors.jobs.shell import env_files, files
from pytest_selectors.jobs.shell.runner import ShellRunner
from pytest_selectors.jobs.shell.state import ShellState
from pytest_selectors.jobs.shell.values import is_known, is_lone_placeholder, words_of
from pytest_selectors.model.placeholder import placeholders, readable

_MODIFIERS = r"((?:(?:export|override|private)\s+)*)"
_ASSIGNMENT = re.compile(
    rf"(?s){_MODIFIERS}((?:\$\([^()]*\)|[^\s:#=])+?)\s*(::?=|[?+!]?=)[ \t]*(.*)"
)
_DEFINE = re.compile(rf"{_MODIFIERS}define\s+(\S+?)\s*(::?=|[?+!]?=)?\s*")
NOT_FOLLOWED = {".RECIPEPREFIX", ".EXTRA_PREREQS", "VPATH", "MAKEFILES", "MAKEOVERRIDES"}


class MakeRule(Struct):
    """Prerequisites and a recipe."""

    at: Location
    needs: list[str] = []
    order_only: list[str] = []
    recipe: list[MakeLine] = []
    stem: str = ""
    refusal: str = ""  # what kind it is, if a run that comes to it cannot be followed


class ParsedMakefile(MakeExpander):
    """The variables and rules that make has once it has read its files."""

    def __init__(self, runner: ShellRunner, state: ShellState, answers: Answers) -> None:
        super().__init__(runner, state, answers)
        self.rules: dict[str, list[MakeRule]] = {}
        self.patterns: list[tuple[str, MakeRule]] = []
        self.own_variables: dict[str, dict[str, MakeVariable]] = {}  # by target or pattern
        self.included: list[str] = []
        self.unfinished: set[str] = set()  # targets whose recipes' conditionals were passed over

    def load(self, name: str) -> None:
        """Reads a file. One that is not in the repository is asked for under `with`."""
        self.included.append(name)
        listed = self.variables.get("MAKEFILE_LIST", MakeVariable(""))
        self.variables["MAKEFILE_LIST"] = MakeVariable(f"{listed.text} {name}".strip(), True)
        file = files.original(name, self.state)
        if file:
            files.account(self.reading, file)
            lines = lines_of(read_text(file), Location(str(file), 1))
        else:
            text, self.state = env_files.visible(name, self.state)
            lines = lines_of(text, self.at, is_laid_out=False)
        with self.reading.deeper(self.at):
            self._read(deque(lines), self.variables)

    def evaluate(self, text: str, scope: MakeScope) -> None:
        if is_lone_placeholder(text):
            raise SelectorsError("$(eval) is given text that is not known", self.at)
        self._read(deque(lines_of(text, self.at, is_laid_out=False)), scope)

    def _read(self, lines: deque[MakeLine], scope: MakeScope) -> None:
        conditionals = Conditionals(self, scope)
        opened: list[MakeRule] | None = None  # the rules that a recipe's line now belongs to
        recipe: list[MakeLine] = []
        while lines:
            line = lines.popleft()
            self.at = line.at
            is_taken = conditionals.are_taken
            if line.text.startswith("\t") and opened is not None:
                if is_taken:
                    recipe.append(MakeLine(line.text[1:].replace("\\\n\t", "\\\n"), line.at))
                    for rule in opened:
                        rule.recipe = recipe  # which replaces an earlier one
                continue
            text = without_comment(joined(line.text)).lstrip()
            if not text or (is_taken and conditionals.assign_unknowns(text, lines)):
                continue
            if is_taken and opened and self._passes_over(opened, conditionals, text, lines):
                continue
            if not _ASSIGNMENT.fullmatch(text) and conditionals.follow(text):
                continue
            if define := _DEFINE.fullmatch(text):
                text = f"{define[1]}{define[2]} {define[3] or '='}"
                body = _definition(lines)
                if is_taken:
                    opened = None
                    self.assign(text, scope, body=body)
            elif is_taken:
                opened = self._statement(text, line, scope)
                recipe = list(opened[0].recipe) if opened and _inline_recipe(line) else []

    def _passes_over(
        self, opened: list[MakeRule], conditionals: Conditionals, text: str, lines: deque[MakeLine]
    ) -> bool:
        """The conditionals in other targets' recipes would multiply the ways for nothing."""
        if not text.startswith("if") or _ASSIGNMENT.fullmatch(text):
            return False
        targets = []
        for name, rules in self.rules.items():
            targets += [name for rule in rules if any(rule is each for each in opened)]
        is_plain = len(targets) == len(opened) and not any(name[0] == "." for name in targets)
        if not is_plain or not self.answers.needed.isdisjoint(targets):
            return False
        if not conditionals.skip_recipe_lines(text, lines):
            return False
        self.unfinished.update(targets)
        return True

    def _statement(self, text: str, line: MakeLine, scope: MakeScope) -> list[MakeRule] | None:
        """Follows a line that counts, and returns the rules that it opens."""
        if _ASSIGNMENT.fullmatch(text):
            self.assign(text, scope)
            return None
        keyword, rest = [*text.split(None, 1), ""][:2]
        if keyword in ("include", "-include", "sinclude"):
            self._include(rest, keyword == "include", scope)
        elif keyword in ("export", "unexport"):
            self._export(rest, keyword == "export", scope)
        elif keyword in ("vpath", "load", "-load", "override", "undefine"):
            raise SelectorsError(f"this use of `{keyword}` cannot be followed", self.at)
        else:
            return self._rule(text, line, scope)
        return None

    def assign(
        self, text: str, scope: MakeScope, origin: str = "file", body: str | None = None
    ) -> None:
        """Carries out an assignment that belongs to no target."""
        assignment = _ASSIGNMENT.fullmatch(text)
        if not assignment:
            raise SelectorsError("this assignment cannot be read", self.at)
        modifiers, name, operator, value = assignment.groups()
        name = self._name(name, modifiers, scope)
        is_appended_to = any(own[name].appends for own in scope.maps if name in own)
        if is_appended_to:  # by a target that is under way, which has taken the old value
            raise SelectorsError(f"a recipe's assignment to {name} cannot be followed", self.at)
        if "export" in modifiers:
            self.exports[name] = True
        origin = "override" if "override" in modifiers else origin
        old = self.variables.get(name)
        new = self._assigned(old, operator, value if body is None else body, origin, scope)
        if new:
            self.variables[name] = new

    def _name(self, written: str, modifiers: str, scope: MakeScope) -> str:
        name = self.expand(written, scope).strip()
        if not is_known(name) or name in NOT_FOLLOWED or "private" in modifiers:
            raise SelectorsError(f"the assignment to {readable(name)} cannot be followed", self.at)
        return name

    def _assigned(
        self, old: MakeVariable | None, operator: str, text: str, origin: str, scope: MakeScope
    ) -> MakeVariable | None:
        """The variable after an assignment, or None if that leaves it as it is."""
        if old and old.origin == "undefined":
            old = None
        if old and operator == "?=":
            return None
        is_simple = operator.startswith(":") or bool(operator == "+=" and old and old.is_simple)
        if is_simple or operator == "!=":
            text = self.expand(text, scope)
        if operator == "!=":
            printed = self.output_of(text, scope)
            text = self.unknown(f"$(shell {text})") if printed is None else printed
        if old and old.origin in ("command line", "override") and origin == "file":
            return None
        if operator == "+=" and old:
            text = bounded(" ".join(filter(None, [old.text, text])), self.at)
        return MakeVariable(text, is_simple, origin, appends=bool(old and old.appends))

    def _assign_for(self, target: str, assignment: re.Match[str], scope: MakeScope) -> None:
        modifiers, name, operator, text = assignment.groups()
        own = self.own_variables.setdefault(target, {})
        inner = scope.new_child(own)
        name = self._name(name, modifiers, inner)
        if operator == "?=" and (name in inner or "%" in target):
            if "%" in target:
                raise SelectorsError("a pattern's `?=` cannot be followed", self.at)
            return
        origin = "override" if "override" in modifiers else "file"
        if name in own and own[name].appends and operator != "+=":
            del own[name]
        new = self._assigned(own.get(name), operator, text, origin, inner)
        if new:
            appends = new.appends or (operator == "+=" and name not in own)
            is_exported = "export" in modifiers or (name in own and own[name].is_exported)
            own[name] = replace(new, appends=appends, is_exported=is_exported)

    def _include(self, text: str, is_required: bool, scope: MakeScope) -> None:
        at = self.at
        for name in words_of(self.expand(text, scope)):
            self.at = at
            if not is_known(name):
                self.state = self.state.needing(*placeholders(name))
                continue
            matches = None
            if re.search(r"[*?[]", name):
                matches = files.matches(name, self.state)
            for match in [name] if matches is None else matches:
                is_needed = is_required and "env" not in match.lower()
                if is_needed and is_lone_placeholder(files.content(match, self.state)):
                    raise SelectorsError(f"the included file {match} was not found", at)
                self.load(match)

    def _export(self, text: str, is_on: bool, scope: MakeScope) -> None:
        if not text.strip():
            self.exports_all = is_on
        for name in words_of(self.expand(text, scope)):
            if not is_known(name):
                self.state = self.state.needing(*placeholders(name))
            self.exports[name] = is_on
            if name not in self.variables and name.isidentifier():  # it is defined from now on
                value = self.reading.value_or_placeholder(name)
                self.variables[name] = MakeVariable(value, is_simple=True)

    def _rule(self, text: str, line: MakeLine, scope: MakeScope) -> list[MakeRule] | None:
        head, colon, rest = partition(text, ":")
        targets = self._file_names(self.expand(head, scope))
        if not colon:
            if not all(map(is_lone_placeholder, targets)):
                raise SelectorsError("this line is neither a rule nor an assignment", self.at)
            self.state = self.state.needing(*placeholders(" ".join(targets)))  # it may be either
            return None
        if head.endswith("&") or {".SECONDEXPANSION", ".POSIX"} & set(targets):
            raise SelectorsError("this kind of rule cannot be followed", self.at)
        refusal = "a rule with `::`" if rest.startswith(":") else ""
        rest = rest.lstrip(":")
        assignment = _ASSIGNMENT.fullmatch(rest.lstrip())
        if assignment and ";" not in assignment[2]:
            for target in targets:
                self._assign_for(target, assignment, scope)
            return None
        needs = self.expand(partition(rest, ";")[0], scope)
        static, _, needs = needs.rpartition(":") if is_known(needs) else ("", "", needs)
        opened = []
        for target in targets:
            rule = self._declared(target, static.strip(), needs)
            rule.refusal = refusal
            if inline := _inline_recipe(line):
                rule.recipe = [inline]
            if "%" in target and len(targets) > 1:
                rule.refusal = "a rule with several patterns"
            if is_lone_placeholder(target):  # it may be any of the others
                self.state = self.state.needing(*placeholders(target))
            opened.append(rule)
        return opened

    def _file_names(self, text: str) -> list[str]:
        """The targets or prerequisites in `text`, where make expands file name patterns too."""
        names = []
        for word in words_of(text):
            matches: list[str] | None = []
            if is_known(word) and re.search(r"[*?[]", word) and "%" not in word:
                matches = files.matches(word, self.state)
            if matches is None:
                matches = words_of(self.unknown(f"$(wildcard {word})"))
            names += matches or [word]
        return [name.removeprefix("./") for name in names]

    def _declared(self, target: str, static: str, needs: str) -> MakeRule:
        rule = MakeRule(self.at)
        if static:
            rule.stem = stem_of(static, target) or ""
            needs = " ".join(need.replace("%", rule.stem, 1) for need in needs.split() if rule.stem)
        normal, _, order_only = needs.partition("|")
        rule.needs = self._file_names(normal)
        rule.order_only = self._file_names(order_only)
        if "%" in target:
            same = target, rule.needs
            self.patterns = [(p, old) for p, old in self.patterns if (p, old.needs) != same]
            self.patterns.append((target, rule))
            return rule
        self.rules.setdefault(target, []).append(rule)
        default = self.variables[".DEFAULT_GOAL"]
        if not default.text and (not target.startswith(".") or "/" in target):
            self.variables[".DEFAULT_GOAL"] = MakeVariable(target, is_simple=True)
        return rule


def _inline_recipe(line: MakeLine) -> MakeLine | None:
    """What stands after the `;` on a rule's line. A `#` in it is the shell's."""
    before, semicolon, recipe = partition(line.text, ";")
    if not semicolon or without_comment(before) != before:
        return None
    return MakeLine(recipe, Location(line.at.file, line.at.line + before.count("\n")))


def _definition(lines: deque[MakeLine]) -> str:
    """The lines of a `define`, up to its own `endef`."""
    body, depth = [], 1
    while lines:
        line = lines.popleft()
        text = without_comment(line.text).strip() if not line.text.startswith("\t") else ""
        if _DEFINE.fullmatch(text):
            depth += 1
        elif text == "endef":
            depth -= 1
        if not depth:
            break
        body.append(joined(line.text))
    return "\n".join(body)
