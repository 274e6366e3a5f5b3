"""A bounded, disposable store of what the user's tools answered.

An entry is encrypted with a key made from everything it depends on, the values of variables
included. So it shows those values to nobody who lacks them, and damage reads as a miss.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

MAX_BYTES = 2**30
MAX_UNUSED_SECONDS = 14 * 24 * 3600  # as CI uploads the whole cache
EVERY_VARIABLE = "*"
# These differ from one process to the next, and no project reads them.
_VOLATILE = ("_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES")
_NONCE_BYTES = 12
_MIN_ENTRY_BYTES = 2**16  # what a smaller file counts for, which bounds the number of files
_DOTS_PER_PART = 2048  # on average
_BYTES_BEFORE_DOT = 100  # which decide whether a part ends there

T = TypeVar("T")


def digest(*material: Any) -> str:
    try:
        encoded = msgspec.msgpack.encode(material, enc_hook=str)
    except UnicodeEncodeError:  # a file's name or a variable that is not UTF-8
        encoded = ascii(material).encode()
    return hashlib.sha256(encoded).hexdigest()


def home() -> Path:
    if chosen := os.environ.get("PYTEST_SELECTORS_CACHE"):
        return Path(chosen).absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base, "pytest-selectors")


def clear(run_id: str) -> None:
    """Forgets everything, but only once for the processes of one run."""
    key = digest("cleared", run_id)
    with filling(key), suppress(OSError):
        if not run_id or get(key, bool) is None:
            for entry in os.scandir(_folder()):
                if not entry.name.endswith(".lock"):
                    os.unlink(entry)
            put(key, True)


def get(key: str | None, kind: type[T]) -> T | None:
    """The entry, if there is one. None is the key of what has never been computed."""
    if not key:
        return None
    path, cipher = _entry(key)
    try:
        sealed = memoryview(path.read_bytes())
        data = cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except OSError:
        return None
    except (InvalidTag, ValueError):
        drop(key)
        return None
    with suppress(OSError):
        path.touch()
    return msgspec.msgpack.decode(zlib.decompress(data), type=kind)


def has(key: str) -> bool:
    """Whether there is an entry, which then counts as used. A damaged one goes when it is read."""
    try:
        os.utime(_entry(key)[0])
    except OSError:
        return False
    return True


def put(key: str, value: object) -> None:
    """Stores what it can: a full or read-only cache costs time, and nothing else."""
    path, cipher = _entry(key)
    nonce = os.urandom(_NONCE_BYTES)
    draft = path.with_suffix(f".{nonce.hex()}")
    with suppress(OSError, OverflowError, UnicodeEncodeError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            data = zlib.compress(msgspec.msgpack.encode(value), level=1)
            draft.write_bytes(nonce + cipher.encrypt(nonce, data, None))
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def put_in_parts(value: object) -> str:
    """Stores a large value, but for the parts that it shares with another. Gives its key."""
    keys = []
    for part in _parts(msgspec.msgpack.encode(value)):
        keys.append(digest(part))
        if not has(keys[-1]):
            put(keys[-1], part)
    put(digest(keys), keys)
    return digest(keys)


def get_in_parts(key: str | None, kind: type[T]) -> T | None:
    parts = []
    for part_key in get(key, list[str]) or ():
        part = get(part_key, bytes)
        if part is None:
            return None
        parts.append(part)
    return msgspec.msgpack.decode(b"".join(parts), type=kind) if parts else None


def _parts(data: bytes) -> Iterator[bytes]:
    """Each ends where the bytes nearby say so, so that an insertion moves no other part's ends."""
    start = 0
    for dot in re.finditer(rb"\.", data):
        end = dot.start()
        is_end = zlib.crc32(data[end - _BYTES_BEFORE_DOT : end]) % _DOTS_PER_PART == 0
        if is_end and end - start > _MIN_ENTRY_BYTES // 4:
            yield data[start:end]
            start = end
    yield data[start:]


def drop(key: str) -> None:
    with suppress(OSError):
        _entry(key)[0].unlink()


@contextmanager
def filling(key: str) -> Iterator[None]:
    """Lets one process at a time compute an entry, and then evicts the least recently used."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(_folder() / f"{digest(key)[:16]}.lock"))
        yield
    with suppress(OSError):
        _evict()


def _evict() -> None:
    kept, oldest = 0, time.time() - MAX_UNUSED_SECONDS
    for entry in sorted(os.scandir(_folder()), key=lambda entry: -entry.stat().st_mtime_ns):
        if not entry.name.endswith(".lock"):
            kept += max(entry.stat().st_size, _MIN_ENTRY_BYTES)
        if kept > MAX_BYTES or entry.stat().st_mtime < oldest:
            os.unlink(entry)


class Variables:
    """The environment variables that a computation was seen to read, and their values now."""

    def __init__(self, key: str, env: Mapping[str, str]) -> None:
        self._key = digest(key, "variables")
        self._env = env

    def key(self) -> str | None:
        """A key that covers their values. None until a computation has reported its reads."""
        names = get(self._key, list[str])
        return None if names is None else self._key_for(names)

    def record(self, names: Iterable[str]) -> str:
        """Adds to the variables that were seen to be read, and gives the key."""
        known = sorted({*names, *(get(self._key, list[str]) or ())})
        put(self._key, known)
        return self._key_for(known)

    def _key_for(self, names: list[str]) -> str:
        if EVERY_VARIABLE in names:
            names = sorted({*names, *filter(is_stable, self._env)})
        return digest(self._key, repr([(name, self._env.get(name)) for name in names]))


def is_stable(variable: str) -> bool:
    """Whether a variable has the same value in the next process."""
    return variable not in _VOLATILE and not variable.startswith("PYTEST_")


def _folder() -> Path:
    return home() / "entries"


def _entry(key: str) -> tuple[Path, AESGCM]:
    secret = digest(key, _own_code())
    return _folder() / digest(secret), AESGCM(bytes.fromhex(secret))


@cache
def _own_code() -> str:
    """Entries hold this package's conclusions, so they end when its code changes."""
    package = Path(__file__).parents[1]
    return digest([file.read_bytes() for file in sorted(package.rglob("*.py"))])
