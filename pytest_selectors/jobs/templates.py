"""Renders the templates of job files with real Jinja, in its sandbox. It is slow to import."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.context import bounded
from pytest_selectors.support.users_code import ignoring_warnings


class JobJinja(ImmutableSandboxedEnvironment):
    """A name that has no value is an error."""

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, extensions=["jinja2.ext.do"], optimized=False)


@lru_cache(maxsize=1)
def _jinja() -> JobJinja:
    return JobJinja()


def parse(source: str, at: Location) -> nodes.Template:
    try:
        with ignoring_warnings():
            return _jinja().parse(source)
    except TemplateSyntaxError as error:
        place = Location(at.file, max(at.line, 1) + error.lineno - 1)
        raise SelectorsError(f"invalid Jinja: {error.message}", place) from None
    except RecursionError:
        raise SelectorsError("its Jinja nests too deeply", at) from None


def names_in(source: str, at: Location) -> list[str]:
    """The variables that a template takes."""
    try:
        return sorted(meta.find_undeclared_variables(parse(source, at)))
    except TemplateSyntaxError as error:  # such as a filter that does not exist
        raise SelectorsError(f"invalid Jinja: {error.message}", at) from None


def render(source: str | Template, values: Mapping[str, object], at: Location) -> str:
    text = ""
    try:
        template = _jinja().from_string(parse(source, at)) if isinstance(source, str) else source
        for piece in template.generate(values):
            text = bounded(text + piece, at)
    except SelectorsError:
        raise
    except Exception as error:  # a template can raise anything, and its text may hold a value
        raise SelectorsError(f"its Jinja fails with {type(error).__name__}", at) from None
    return text
