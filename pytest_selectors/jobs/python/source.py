"""Parses the repository's Python files, each once."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache
from pathlib import Path

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs import disk
from pytest_selectors.support.users_code import ignoring_warnings


def parse(file: Path) -> ast.Module:
    return _parsed(disk.read_bytes(file), str(file))


@lru_cache(maxsize=512)
def _parsed(source: bytes, file: str) -> ast.Module:
    try:
        with ignoring_warnings():
            return ast.parse(source)
    except SyntaxError as error:
        release = f"{sys.version_info.major}.{sys.version_info.minor}"
        message = f"this is not valid in Python {release}: {error.msg}"
        raise SelectorsError(message, Location(file, error.lineno or 1)) from None
    except (ValueError, RecursionError, MemoryError):
        message = "this is not Python, or it nests too deeply"
        raise SelectorsError(message, Location(file, 1)) from None


def is_main_block(statement: ast.stmt) -> bool:
    """Whether it is `if __name__ == "__main__":`, with no `else`."""
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), _, []):
            return True
    return False
