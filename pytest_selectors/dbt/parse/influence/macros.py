"""The macros of a project and its packages, found by name and parsed when first needed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import jinja2
from jinja2 import nodes

if TYPE_CHECKING:
    import networkx as nx

_NameOrFile = str | tuple[str]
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
        return JINJA.parse(text)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None


def words_of(text: str) -> set[str]:
    """Every word of a text that could be a name in its Jinja."""
    return {*_WORD.findall(text), *_WORD_AFTER_ESCAPE.findall(text)}


def defined_in(text: str) -> set[str]:
    """Every name by which a template can reach one of the macros in a file."""
    names = set()
    for tag, name in _DEFINITION.findall(text):
        full_name = name if tag == "macro" else f"test_{name}"
        for reached_as in (full_name, full_name.partition("__")[2]):
            names |= {reached_as, reached_as.removeprefix("test_")}
    return names - {""}


class MacroLibrary:
    """Macros of the same name in several packages count as one, as any may be the one called."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` holds the files of macros, by name."""
        self.texts = texts
        self._files: dict[str, list[str]] = {}
        self._implementations: dict[str, list[str]] = {}
        self._templates: dict[str, nodes.Template | None] = {}
        for file, text in texts.items():
            for tag, name in dict.fromkeys(_DEFINITION.findall(text)):
                name = name if tag == "macro" else f"test_{name}"
                self._files.setdefault(name, []).append(file)
        for name in self._files:
            if "__" in name:
                self._implementations.setdefault(name.partition("__")[2], []).append(name)

    def __contains__(self, name: str) -> bool:
        return name in self._files

    @property
    def names(self) -> Iterable[str]:
        return self._files

    @cached_property
    def reached_as(self) -> frozenset[str]:
        """Every word by which a template can reach one of them."""
        return frozenset().union(*map(defined_in, self.texts.values()))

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
        reached = _reachable(self._uses.reverse(copy=False), names)
        return {*names, *(name for name in reached if isinstance(name, str))}

    def files_for(self, words: Iterable[str]) -> set[str]:
        """The files of all macros that a text with these words may call, however indirectly."""
        return {file[0] for file in _reachable(self._uses, words) if isinstance(file, tuple)}

    @cached_property
    def _uses(self) -> nx.DiGraph[_NameOrFile]:
        """From each name to the files that define it, and from each file to the names it has."""
        import networkx as nx

        uses: nx.DiGraph[_NameOrFile] = nx.DiGraph()
        defined = {file: defined_in(text) for file, text in self.texts.items()}
        for file, text in self.texts.items():
            uses.add_edges_from((name, (file,)) for name in defined[file])
            uses.add_edges_from(((file,), word) for word in words_of(text))
        return uses

    def _block_alone(self, file: str, name: str) -> nodes.Template | None:
        """dbt cuts each block out of its file, so a fault between blocks is none to it."""
        opening = rf"\{{%[-+]?\s*(?:macro\s+{name}|(?:data_)?test\s+{name.removeprefix('test_')})\b"
        closing = r"\{%[-+]?\s*end(?:macro|test|data_test)\s*[-+]?%\}"
        text = self.texts[file]
        blocks = list(re.finditer(f"{opening}.*?{closing}", text, re.DOTALL))
        if len(blocks) != 1:
            return None
        return parse_template("\n" * text.count("\n", 0, blocks[0].start()) + blocks[0][0])


def _reachable(graph: nx.DiGraph[_NameOrFile], starts: Iterable[str]) -> set[_NameOrFile]:
    import networkx as nx

    layers = nx.bfs_layers(graph, [start for start in starts if start in graph])
    return set(chain.from_iterable(layers))
