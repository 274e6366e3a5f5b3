"""Hypothesis strategies for calls of dbt and Dataform."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import yaml
from hypothesis import strategies as st

from tests.differential.case import NO_SELECTORS, Case
from tests.differential.live import actions_of, full_name

MODES = ("eager", "cautious", "buildable", "empty")
KINDS = (
    *["model", "test"] * 3,
    *("seed", "snapshot", "source", "analysis", "exposure", "metric", "semantic_model"),
    *("saved_query", "unit_test", "function", "all", "default"),
)
_WEIGHTS = {"name": 9, "state": 4, "tag": 4, "fqn": 3, "path": 3, "config": 3, "source": 2}
_TAKES_PATTERNS = {"name", "fqn", "tag", "path", "file", "package", "group", "test_name", "source"}
_BEFORE = ("", "", "", "", "+", "+", "1+", "2+", "0+")
_AFTER = ("", "", "", "", "+", "+", "+1", "+2", "+0")
_ODD = ("", "*", "nothing", "nope:x", "@a+", "result:typo", "version:2", "source:a.b.c.d", "tag:")
_ENV_NAMES = ("DBT_", "DBT_", "DBT_ENGINE_")


class Drawing:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def one(self, options: Sequence[Any]) -> Any:
        return self._draw(st.sampled_from(options))

    def sometimes(self, one_in: int) -> bool:
        return self.one(range(one_in)) == one_in - 1

    def several(self, most: int) -> range:
        return range(self.one(range(1, most + 1)))


class DbtDrawing(Drawing):
    def __init__(
        self, draw: st.DrawFn, words: dict[str, list[Any]], named: Sequence[str], state: str
    ) -> None:
        """`named` are the project's own selectors, and `state` its baseline's folder."""
        super().__init__(draw)
        self._words = words
        self._methods = [method for method in words for _ in range(_WEIGHTS.get(method, 1))]
        self._named = named
        self._state = state
        self._defined: list[str] = []
        self._env: dict[str, str] = {}

    def case(self, verbs: Sequence[str]) -> Case:
        verb = self.one(verbs)
        words = ["dbt", *verb.split()]
        form = self.one([*["flags"] * 10, *["yaml"] * 8, "bare", "default", "named", "both"])
        selectors = None if form == "named" and self._named else NO_SELECTORS
        if form == "named" and self._named:
            words += ["--selector", self.one(self._named)]
        elif form in ("yaml", "default", "both"):
            selectors = self._selectors(has_default=form == "default")
            words += ["--selector", self._defined[-1]] * (form != "default")
        if form in ("flags", "both"):
            for _ in self.several(1 + self.sometimes(5)):
                words += self._list("-m" if self.sometimes(20) else self.one(["-s", "--select"]))
        if self.sometimes(8 if form == "yaml" else 3):
            words += self._list("--exclude")
        if self.sometimes(2):
            words += self._option("--indirect-selection", "INDIRECT_SELECTION", [self.one(MODES)])
        for flag in ("resource-type", "exclude-resource-type"):
            if self.sometimes(6 if verb in ("ls", "list", "build", "test", "clone") else 40):
                kinds = [self.one(KINDS) for _ in self.several(3)]
                words += self._option(f"--{flag}", f"{flag.upper().replace('-', '_')}S", kinds)
        text = f"{words} {selectors}"
        if verb == "clone" or selectors is None or any(m in text for m in ("stat", "result")):
            words += self._option("--state", "STATE", [self._state])
        return Case(tuple(words), tuple(self._env.items()), selectors)

    def _option(self, flag: str, variable: str, values: list[str]) -> list[str]:
        if self.sometimes(6):
            self._env[self.one(_ENV_NAMES) + variable] = " ".join(values)
            return []
        return [f"{flag}={values[0]}", *values[1:]] if self.sometimes(8) else [flag, *values]

    def _list(self, flag: str) -> list[str]:
        words = [
            ",".join(self._term() for _ in range(self.one([1, 1, 1, 2, 2, 3])))
            for _ in self.several(3)
        ]
        if flag.startswith("--") and self.sometimes(15):
            return [f"{flag}={words[0]}", *words[1:]]
        return [flag, " ".join(words)] if self.sometimes(3) else [flag, *words]

    def _criterion(self) -> tuple[str, Any]:
        if self._defined and self.sometimes(8):
            return "selector", "s*" if self.sometimes(10) else self.one(self._defined)
        method = self.one(self._methods)
        value = self.one(self._words[method])
        if method == "config":
            method, value = value
            return method, self.one([value, value, str(value), str(value).upper()])
        if self.sometimes(4 if method in _TAKES_PATTERNS else 30) and "*" not in value:
            value = self._pattern(value)
        return "fqn" if method == "name" else method, value

    def _pattern(self, text: str) -> str:
        cut = self.one(range(len(text)))
        head, letter, tail = text[:cut], text[cut], text[cut + 1 :]
        return self.one(
            [
                *(f"{head}*", f"{head}{letter}*", f"*{tail}", f"{head}*{tail}", f"*{letter}*"),
                *(f"{head}?{tail}", f"{head}[{letter}z]{tail}", f"{head}[!z]*", f"{text}.*"),
                *(f"*.{text}", text.swapcase()),
            ]
        )

    def _term(self) -> str:
        if self.sometimes(60):
            return self.one(_ODD)
        method, value = self._criterion()
        is_bare = method in ("fqn", "path", "file") and not self.sometimes(3)
        criterion = value if is_bare else f"{method}:{value}"
        if self.sometimes(10):
            return f"@{criterion}"
        return f"{self.one(_BEFORE)}{criterion}{self.one(_AFTER)}"

    def _selectors(self, has_default: bool) -> str:
        entries = []
        for name in ["s1", "s2", "last"][-self.one([1, 2, 2, 3]) :]:
            entries.append({"name": name, "definition": self._definition(2 + (name == "last"))})
            self._defined.append(name)
        entries[-1] |= {"default": True} if has_default else {}
        return yaml.safe_dump({"selectors": entries}, sort_keys=False, default_flow_style=None)

    def _definition(self, depth: int) -> Any:
        form = self.one(["text", "full", "full", "pair", *["group"] * 2 * (depth - 1)])
        if form == "text":
            return self._term()
        if form == "group":
            items = [self._definition(depth - 1) for _ in self.several(3)]
            if self.sometimes(3):
                items.insert(self.one(range(len(items) + 1)), self._exclusion(depth))
            return {self.one(["union", "union", "intersection"]): items}
        method, value = self._criterion()
        if form == "pair":
            return {method: value}
        fields = {"method": method, "value": value}
        for direction in ("parents", "children"):
            if self.sometimes(3):
                fields[direction] = not self.sometimes(6)
            if self.sometimes(3 if direction in fields else 20):
                fields[f"{direction}_depth"] = self.one([1, 2, 0, "1"])
        if self.sometimes(60 if fields.get("children") else 10):
            fields["childrens_parents"] = True
        if self.sometimes(3):
            fields["indirect_selection"] = self.one(MODES)
        return fields | (self._exclusion(depth) if depth > 1 and self.sometimes(8) else {})

    def _exclusion(self, depth: int) -> dict[str, Any]:
        return {"exclude": [self._definition(depth - 1) for _ in self.several(2)]}


@st.composite
def dbt_cases(
    draw: st.DrawFn,
    words: dict[str, list[Any]],
    named: Sequence[str],
    state: str,
    verbs: Sequence[str],
) -> Case:
    return DbtDrawing(draw, words, named, state).case(verbs)


@st.composite
def dataform_cases(draw: st.DrawFn, graph: dict[str, Any]) -> Case:
    drawing = Drawing(draw)
    actions = actions_of(graph) + graph.get("declarations", [])
    names = [full_name(action["target"]) for action in actions]
    values = {
        "--tags": [*sorted({tag for a in actions for tag in a.get("tags", ())}), "nothing", "*"],
        "--actions": [name.split(".", cut)[-1] for name in names for cut in (2, 2, 2, 0, 1)],
    }
    words = ["dataform", "run"]
    for _ in drawing.several(3):
        flag = drawing.one(list(values))
        chosen = [drawing.one(values[flag]) for _ in drawing.several(3)]
        joined = drawing.one([",", ",", ", "]).join(chosen)
        forms = [*[[flag, *chosen]] * 6, *[[flag, joined]] * 3, [f"{flag}={joined}"], [flag]]
        words += drawing.one(forms)
    for flag in ("--include-deps", "--include-dependents"):
        if drawing.sometimes(3):
            words += drawing.one([*[[flag]] * 4, [f"{flag}=true"], [flag, "false"]])
    for flag in ("--schema-suffix=ci", "--table-prefix=ci", "--disable-assertions"):
        words += [flag] * drawing.sometimes(15)
    return Case(tuple(words))
