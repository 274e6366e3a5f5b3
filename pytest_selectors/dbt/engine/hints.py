"""Ways in which a dbt term takes less or more than it seems to, given the graph.

A hint is given only where the project bears it out. No hint is better than a wrong one.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import Path

from pytest_selectors.dbt.engine.methods import SelectionMethods
from pytest_selectors.model.expression import Expression, Group, Term, terms
from pytest_selectors.model.findings import Finding, advised
from pytest_selectors.model.graph import Ids
from pytest_selectors.support import git

_WORD = re.compile(r"[^\W\d_]+|\d+")
_SHORTEST_WORD_WITH_A_TYPO = 3
_TYPO_LIKENESS = 0.8  # at which two words are probably meant as one


def why_dead(
    term: Term, beside: Iterable[Term], methods: SelectionMethods, disabled: SelectionMethods
) -> str:
    """Why a term matches nothing, if that can be told. `beside` are its selection's terms."""
    value = term.value
    if not isinstance(value, str):
        return f"YAML reads {value} as a {type(value).__name__}. Quote it if the config is text."
    if not term.criterion:
        return (
            "It comes from a comma or space with nothing beside it, and whatever a comma joins to "
            "it selects nothing. A comma intersects, with no space after it; one space unites."
        )
    listed = {str(other.value) for other in beside if other.method == term.method}
    return (
        _disabled_matches(term, disabled)
        or _syntax_in_value(value)
        or _other_method(term, methods)
        or _nested_folder(term, listed, methods)
        or _other_form(term, methods)
        or _misspelling(value, set(methods.spellings(term.method)) - listed)
    )


def _disabled_matches(term: Term, disabled: SelectionMethods) -> str:
    graph = disabled.graph
    found = sorted(disabled.search(term))
    if not found:
        return ""
    names = [f"{graph.name(id)} ({graph.nodes[id].file})" for id in found[:3]]
    return f"It would match {', '.join(names)}, which exists but is disabled."


def _syntax_in_value(value: str) -> str:
    """The command line's syntax, where selectors.yml takes it for part of a name."""
    if " " in value or "," in value:
        meant = "intersection" if "," in value else "union"
        return f"In YAML, dbt reads all of it as one criterion. List its parts under `{meant}`."
    if value != value.strip("+@") or value.rstrip("0123456789").endswith("+"):
        return (
            "Inside a value, dbt takes + and @ as part of the name. Use `parents: true`, "
            "`children: true` or `childrens_parents: true` beside `method` and `value`."
        )
    return ""


def _other_method(term: Term, methods: SelectionMethods) -> str:
    """A bare word that another method would match."""
    value = term.value
    if term.method != "fqn":
        return ""
    if value in methods.graph.by_tag:
        return f"A bare word is a node's name. For the tag, write tag:{value}."
    if value in methods.spellings("source"):
        return f"A bare name never matches a source. Write source:{value}."
    return ""


def _nested_folder(term: Term, listed: set[str], methods: SelectionMethods) -> str:
    """A folder's bare name, unless it seems to have been the name of a model."""
    if term.method != "fqn":
        return ""
    models = [methods.graph.nodes[id] for id in methods.graph.of_kinds(["model"])]
    folders = set()
    for model in models:
        if model.package == methods.indexes.project_name:
            segments = model.fqn[1:-2] if model.version else model.fqn[1:-1]
            for end in range(2, len(segments) + 1):
                folders.add(".".join(segments[:end]))
    fitting = sorted(folder for folder in folders if folder.endswith(f".{term.value}"))
    if not fitting:
        return ""
    stands_among_models = any(model.name in listed for model in models)
    if stands_among_models or _was_a_model(term.value, methods.folder):
        return ""
    return f"A nested folder needs its whole path: {' or '.join(fitting[:3])}."


def _was_a_model(name: str, folder: Path | None) -> bool:
    """Whether git has ever had a model's file of this name in the project."""
    if not folder:
        return False
    files = [f":(glob)**/{name}{suffix}" for suffix in (".sql", ".py")]
    return bool(git.ask(folder, "log", "-1", "--format=%h", "--", *files))


def _other_form(term: Term, methods: SelectionMethods) -> str:
    """A value that would match, were it or the project's written another way."""
    value = term.value
    if term.method == "fqn" and "*" in value and "." not in value:
        anywhere = Term(method="fqn", value=f"*.{value}", criterion=value)
        if methods.search(anywhere):
            return f"A wildcard starts at the top folder here. For names, write *.{value}."
    if term.method == "tag":
        for tag in methods.graph.by_tag:
            if value in tag.replace(",", " ").split():
                return f"There is a single tag {tag!r}. Write it as a list of tags."
    if term.method.startswith("config.") and value.isdecimal():
        as_number = Term(method=term.method, value=int(value), criterion=value)
        if methods.search(as_number):
            return (
                "dbt compares this as text, so it misses a number. Use `value:` in selectors.yml."
            )
    return ""


def _misspelling(value: str, choices: set[str]) -> str:
    """The same words in another order or case, or else with a typo in one of them."""
    words = _words(value)
    same_words, with_typo = [], []
    for choice in sorted(choices):
        other = _words(choice)
        if sorted(other) == sorted(words) or "".join(other) == "".join(words):
            same_words.append(choice)
        elif _has_one_typo(words, other):
            with_typo.append(choice)
    found = same_words or with_typo
    return f"Did you mean {' or '.join(found[:3])}?" if found and words else ""


def _words(name: str) -> list[str]:
    return _WORD.findall(name.casefold())


def _has_one_typo(words: list[str], others: list[str]) -> bool:
    """Names share prefixes such as stg_, so only the word that differs is weighed."""
    if len(words) != len(others):
        return False
    differing = [pair for pair in zip(words, others, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    shorter, longer = sorted(differing[0], key=len)
    if shorter.isdigit() or len(longer) < _SHORTEST_WORD_WITH_A_TYPO:
        return False  # another year, version or country is another thing
    if len(longer) - len(shorter) > 1:
        return False
    has_same_letters = sorted(shorter) == sorted(longer)
    return has_same_letters or SequenceMatcher(None, shorter, longer).ratio() >= _TYPO_LIKENESS


def ambiguous_names(expression: Expression, methods: SelectionMethods) -> Iterator[Finding]:
    """Bare words that name both a model and a folder."""
    graph = methods.graph
    for term, _ in terms(expression):
        if term.method != "fqn" or not str(term.value).isidentifier():
            continue
        found = [graph.nodes[id] for id in methods.search(term) - graph.tests]
        named = [node for node in found if node.name == term.value and node.kind == "model"]
        inside = sorted(node.name for node in found if node.name != term.value and not node.version)
        if named and inside:
            yield advised(
                "trap",
                f"{term.value} is both a model and a folder, and dbt takes both",
                term.at,
                f"Besides the model, it takes {', '.join(inside[:5])}. Write "
                f"path:{named[0].file} for the model, or {term.value}.* for the folder.",
            )


def cancelled_items(
    expression: Expression, takes: Callable[[Expression], Ids]
) -> Iterator[Finding]:
    """Items below a union's `exclude`, written as if to put nodes back."""
    if not isinstance(expression, Group) or expression.on_command_line:
        return
    for part in expression.parts:
        yield from cancelled_items(part, takes)
    if expression.operator != "difference" or not expression.at:
        return
    taken, excluded = expression.parts
    if not isinstance(taken, Group) or taken.operator != "union":
        return
    for item in taken.parts:
        is_below = item.at and item.at.file == expression.at.file and item.at > expression.at
        if is_below and takes(item) and takes(item) <= takes(excluded):
            fix = "An `exclude` covers its whole union. Nest that union beside this item."
            yield advised("trap", "this item adds nothing back: dbt excludes last", item.at, fix)
