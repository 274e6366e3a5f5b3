"""Keeps Python's warnings about users' code, as for "\\d", out of their pytest run."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ignoring_warnings() -> Iterator[None]:
    """Under `filterwarnings = error`, a parse of Python or Jinja would otherwise fail."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
