"""The macros of a project and its packages, found by name and parsed when first needed."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

import jinja2
from jinja2 import nodes

from pytest_selectors.support.users_code import ignoring_warnings

_WORD = re.compile(r"\w+")
_WORD_AFTER_ESCAPE = re.compile(r"\\(?:x..|u....|\w)(\w+)")  # such as a tab in a quoted string
JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_DEFINITION = re.compile(r"\{%[-+]?\s*(macro|test|data_test)\s+(\w+)")
# dbt's own tags, as those that Jinja knows. Nothing renders a materialization during a parse.
_DBT_TAGS = (
    (re.compile(r"(\{%[-+]?\s*)(?:data_)?test(\s+)"), r"\1macro\2test_"),
    (re.compile(r"(\{%[-+]?\s*)end(?:data_)?test\b"), r"\1endmacro"),
    (re.compile(r"(\{%[-+]?\s*)snapshot\s+\w+"), r"\1if true"),
    (re.compile(r"(\{%[-+]?\s*)(?:materialization|docs)\s[^%]*?(-?%\})"), r"\1if execute \2"),
    (re.compile(r"(\{%[-+]?\s*)end(?:snapshot|materialization|docs)\b"), r"\1endif"),
)


def parse_template(text: str) -> nodes.Template | None:
    """None if it is not valid Jinja."""
    for tag, replacement in _DBT_TAGS:
        text = tag.sub(replacement, text)
    try:
        with ignoring_warnings():
            return JINJA.parse(text)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None


def words_of(text: str) -> set[str]:
    """Every word of a text that could be a name in its Jinja."""
    return {*_WORD.findall(text), *_WORD_AFTER_ESCAPE.findall(text)}


def words_of_schema(text: str) -> set[str]:
    """As `words_of`, and the macro that each would stand for as the name of a generic test."""
    words = words_of(text)
    return words | {f"test_{word}" for word in words}


def defined_in(text: str) -> set[str]:
    """Every name by which Jinja can reach one of the macros in a file. A test's has `test_`."""
    names = set()
    for tag, name in _DEFINITION.findall(text):
        full_name = name if tag == "macro" else f"test_{name}"
        names |= {full_name, full_name.partition("__")[2]}
    return names - {""}


class MacroLibrary:
    """Macros of the same name in several packages count as one, as any may be the one called."""

    def __init__(self, texts: Mapping[str, str], adapters: Collection[str] = ()) -> None:
        """`texts` holds the files of macros, by name. With no `adapters`, any may be in use."""
        self.texts = texts
        self._files: dict[str, list[str]] = {}
        self._implementations: dict[str, list[str]] = {}
        self._templates: dict[str, nodes.Template | None] = {}
        self._words_by_file: dict[str, set[str]] = {}
        for file, text in texts.items():
            for tag, name in dict.fromkeys(_DEFINITION.findall(text)):
                name = name if tag == "macro" else f"test_{name}"
                self._files.setdefault(name, []).append(file)
        for name in self._files:
            adapter, _, dispatched = name.partition("__")
            if dispatched and (adapter in (*adapters, "default") or not adapters):
                self._implementations.setdefault(dispatched, []).append(name)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    @property
    def names(self) -> Iterable[str]:
        return self._files

    @cached_property
    def reached_as(self) -> frozenset[str]:
        """Every word by which a template can reach one of them."""
        return frozenset(self._files_reached_as)

    def implementations(self, name: str) -> list[str]:
        """The macros that `adapter.dispatch(name)` may pick."""
        return self._implementations.get(name, [])

    def definitions(self, name: str) -> list[tuple[str, nodes.Macro | None]]:
        """Each with its file. None stands for one in a file that Jinja cannot read as a whole."""
        found: list[tuple[str, nodes.Macro | None]] = []
        for file in self._files[name]:
            if file not in self._templates:
                self._templates[file] = parse_template(self.texts[file])
            template = self._templates[file] or self._block_alone(file, name)
            if template is None:
                found.append((file, None))
                continue
            for macro in template.find_all(nodes.Macro):
                if macro.name == name:
                    found.append((file, macro))
        return found

    def callers(self, names: Iterable[str]) -> set[str]:
        """These names, and those of all macros that may call one of them, however indirectly."""
        reached, added = set(names), set(names)
        while added:
            found = set()
            for file, text in self.texts.items():
                if any(name in text for name in added) and not added.isdisjoint(self._words(file)):
                    found |= defined_in(text)
            added = found - reached
            reached |= added
        return reached

    def files_for(self, words: Iterable[str]) -> set[str]:
        """The files of all macros that a text with these words may call, however indirectly."""
        files: set[str] = set()
        pending = list(words)
        while pending:
            for file in self._files_reached_as.get(pending.pop(), ()):
                if file not in files:
                    files.add(file)
                    pending += self._words(file)
        return files

    @cached_property
    def _files_reached_as(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for file, text in self.texts.items():
            for name in defined_in(text):
                found.setdefault(name, []).append(file)
        return found

    def _words(self, file: str) -> set[str]:
        if file not in self._words_by_file:
            self._words_by_file[file] = words_of(self.texts[file])
        return self._words_by_file[file]

    def _block_alone(self, file: str, name: str) -> nodes.Template | None:
        """dbt cuts each block out of its file, so a fault between blocks is none to it."""
        opening = rf"\{{%[-+]?\s*(?:macro\s+{name}|(?:data_)?test\s+{name.removeprefix('test_')})\b"
        closing = r"\{%[-+]?\s*end(?:macro|test|data_test)\s*[-+]?%\}"
        text = self.texts[file]
        blocks = list(re.finditer(f"{opening}.*?{closing}", text, re.DOTALL))
        if len(blocks) != 1:
            return None
        return parse_template("\n" * text.count("\n", 0, blocks[0].start()) + blocks[0][0])
