"""Seeded scripts, held to real Python: `python -m tests.jobs.python.script_cases COUNT`.

Each runs in this process, several times, over a `subprocess.run` that only records. What ran must
lie between the sure and the possible calls, unless the reader refuses the script.
"""

import contextlib
import itertools
import os
import random
import re
import sys
import tempfile
import types
from collections import Counter
from pathlib import Path
from textwrap import indent
from unittest import mock

from pytest_selectors.jobs import disk
from pytest_selectors.jobs.conditions import one_always_holds
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.python.survey import PythonSurvey
from pytest_selectors.model.placeholder import placeholders

HEAD = """\
import asyncio, collections, contextlib, copy, functools, heapq, itertools, os, subprocess, sys
import outside
from dataclasses import dataclass, field
def dbt(*words, **more):
    subprocess.run(["dbt", "run", "-s", *words], check=True, **more)
@dataclass
class Step:
    tag: str = "p"
    more: list = field(default_factory=list)
    def run(self):
        dbt(self.tag, *self.more)
    def __enter__(self):
        os.environ["DBT_TARGET"] = self.tag
        return self
    def __exit__(self, *error):
        os.environ.pop("DBT_TARGET", None)
@contextlib.contextmanager
def target(name):
    os.environ["DBT_TARGET"] = name
    yield name
    os.environ["DBT_TARGET"] = "dev"
def add(items, item="z"):
    items.append(item)
def pairs(items):
    for item in items:
        yield item
x, y, n = "a", "b", 1
tags, other = ["c", "d"], ["e"]
table = {"k": "f", "l": "g"}
step = Step()
given, held = ["i"], Step("j")
"""
WORK = "    " + "os.getpid(); " * 25  # after which a helper is no longer followed
GLOBALS = "    global x, y, n, tags, other, step, table"
TEXTS = """
    "a" | "b" | "h" | x | y | x | step.tag | f"{T}_{n}" | T + T | T.upper() | table["k"] | L[0]
    | L[-1] | table.get("m", T) | (T if C else T) | "-".join(L) | T.replace("a", "q") | "%s" % T
    | (T or T) | max(L) | T[:1] | "{}x".format(T) | next(iter(L)) | str(len(L)) | (lambda v=T: v)()
"""
LISTS = """
    tags | other | tags | [T] | [T, T] | L + L | sorted(L) | L[:1] | list(L) | [v + "1" for v in L]
    | [v for v in L if C] | list(table.values()) | list(reversed(L)) | [*L, T] | step.more | L[::-1]
    | list(map(str, L)) | copy.deepcopy(L) | sorted(set(L)) | list(itertools.chain(L, L))
"""
TESTS = """
    outside.coin() | outside.coin() | outside.coin() | T == T | T in L | not C | (C and C)
    | (C or C) | n > 1 | L | "m" in table | T.startswith("a") | len(L) > 2
    | any(v == "c" for v in L) | T != "a" | table.get("m") is None
"""
SIMPLE = """
    dbt(T) | dbt(T) | dbt(T) | dbt("v", *L) | dbt(T, T) | step.run() | x = T | y = T | x += T
    | n += 1 | tags = L | other = L | tags.append(T) | other += L | x, y = y, x | table["m"] = T
    | table.update(k=T) | table.pop("m", None) | table.setdefault("m", T) | step.tag = T | add(L)
    | step.more.append(T) | step = Step(T) | tags.insert(0, T) | L.reverse() | x = L.pop()
    | L.sort() | os.environ["DBT_TARGET"] = T | dbt(T, env={"PATH": "/bin"}) | x, *other = L
    | tags[0] = T | dbt(T, env={**os.environ, "DBT_TARGET": T}) | outside.fail()
    | heapq.heappush(L, T) | outside.change(L) | outside.maybe(lambda: dbt(T))
    | outside.maybe(lambda: tags.append(T)) | setattr(step, "tag", T) | functools.partial(dbt, T)(T)
    | C and dbt(T) | assert C | (dbt(v) for v in L) | [dbt(v) for v in L]
    | outside.pick(tags, other).append(T) | outside.pick(dbt, print)("w") | vars(step)["tag"] = T
    | globals()["x"] = T | del table["l"] | sys.exit(0) | raise ValueError | list(map(dbt, L))
    | L.clear() | table |= {"k": T} | given.append(T) | held.tag = T | held.more.append(T)
    | add(held.more) | given = held.more | held = step | raise ValueError(T) | print(T, L)
    | {"a": tags, "b": other}[outside.pick("a", "b")].append(T) | outside.pick(held, step).tag = T
    | outside.pick(held, step).run()
"""
COMPOUND = [
    *["if C:\nB", "if C:\nB\nelse:\nB"] * 3,
    *["for x in L:\nR", "for y in L[:]:\nR\nelse:\nB", "for _ in outside.some():\nR"],
    *["while outside.coin():\nR", "for y in pairs(L[:]):\nR", "for n in range(2):\nR"],
    *["try:\nB\nexcept Exception:\nB", "try:\nB\nfinally:\nB", "with target(T):\nB"],
    "try:\nB\nexcept KeyError:\nB\nelse:\nB",
    *["with Step(T):\nB", "with contextlib.suppress(ValueError):\nB"],
    'match T:\n case "a":\n  dbt(T)\n case _:\n  y = T',
    *[f"def f():\n{GLOBALS}\nF\n" + use for use in ("f()", "x = f() or x")],
    f"def f():\n{GLOBALS}\nF\noutside.maybe(f)",
    *[
        f"def f(given, held):\n{GLOBALS}\n{WORK}\nQ\n" + use
        for use in ("f(L, step)", "for _ in range(3): f(L, Step(T, L))", "x = f(L, step) or x")
    ],
    f"async def f():\n{GLOBALS}\nF\nasyncio.run(f())",
]


def _choices(text):
    return [one.strip() for one in re.split(r"\|(?!=)", text)]


FORMS = {"T": _choices(TEXTS), "L": _choices(LISTS), "C": _choices(TESTS)}
LEAVES = {"T": ['"a"', "x", "y"], "L": ["tags", "other"], "C": ["outside.coin()"]}


class RandomScript:
    """A capital letter in a form stands for a text, a list, a condition or a block."""

    def __init__(self, seed):
        self._random = random.Random(seed)

    def text(self):
        last = self._random.choice(
            ["dbt(x, *tags)", "dbt(x, *tags)", "step.run()", "dbt(y, *other)"]
        )
        body = f"{self._block(0, 5, [])}\n{last}\n"
        if self._random.random() < 0.4:  # where helpers are followed only briefly
            body = f"def main():\n{GLOBALS}, given, held\n{indent(body, '    ')}main()\n"
        return HEAD + body

    def _filled(self, form, depth=0):
        def part(letter):
            is_leaf = self._random.random() < 0.25 + 0.35 * depth
            text = self._filled(
                self._random.choice((LEAVES if is_leaf else FORMS)[letter[0]]), depth + 1
            )
            return text if text.isidentifier() else f"({text})"

        if 'f"' in form:
            return form.replace("{T}", "{x}")
        return re.sub(r"\b[TLC]\b", part, form)

    def _block(self, depth, length, exits):
        lines = []
        for _ in range(self._random.randint(1, length)):
            draw = self._random.random()
            if draw < 0.15 and exits:
                lines.append(self._filled(f"if C:\n    {self._random.choice(exits)}"))
            elif draw < 0.45 and depth < 2:
                lines.append(self._compound(depth, exits))
            else:
                lines.append(self._filled(self._random.choice(_choices(SIMPLE))))
        return "\n".join(lines)

    def _compound(self, depth, exits):
        inner = {"B": exits, "R": [*exits, "break", "continue"], "F": ["return", "return T"]}
        form = self._filled(self._random.choice(COMPOUND))

        def block(letter):
            if letter[0] != "Q":
                return indent(self._block(depth + 1, 3, inner[letter[0]]), "    ")
            # A helper that calls no dbt, and so is not read to its end.
            quiet = [one for one in _choices(SIMPLE) if not re.search("dbt|run", one)]
            return indent("\n".join(map(self._filled, self._random.sample(quiet, 2))), "    ")

        return re.sub(r"(?m)^[BRFQ]$", block, form)


class TooLong(BaseException):
    """A script loops over a list that it makes longer."""


def really_run(code, seed):
    """The commands that ran, each with its target, and whether the script ended well."""
    source, ran, steps = random.Random(seed), set(), itertools.count()

    def fail():
        if source.random() < 0.4:
            raise ValueError

    def record(words, env=None, **_):
        ran.add((tuple(words[1:]), (os.environ if env is None else env).get("DBT_TARGET")))

    def trace(frame, event, _):
        if frame.f_code.co_filename != "job.py":
            return None
        sizes = [len(frame.f_globals.get(name, "")) for name in ("x", "y", "tags", "other")]
        if next(steps) > 3000 or max(sizes) > 2000:
            raise TooLong
        return trace

    outside = types.SimpleNamespace(
        coin=lambda: source.random() < 0.5,
        some=lambda: range(source.randrange(4)),
        fail=fail,
        change=lambda items: items.insert(0, "o"),
        maybe=lambda function: [function() for _ in range(source.randrange(3))],
        pick=lambda *values: source.choice(values),
    )
    tracer = sys.gettrace()
    with (
        mock.patch.dict(sys.modules, outside=outside),
        mock.patch("subprocess.run", record),
        contextlib.redirect_stdout(None),
    ):
        before = os.environ.pop("DBT_TARGET", None)
        sys.settrace(trace)
        try:
            exec(code, {"__name__": "__main__"})
        except SystemExit:
            pass
        except (Exception, TooLong):
            return ran, False
        finally:
            sys.settrace(tracer)
            os.environ.pop("DBT_TARGET", None)
            os.environ.update({} if before is None else {"DBT_TARGET": before})
    return ran, True


def verdict(text, folder):
    """`same`, `refused`, or how the reader is wrong."""
    file = folder / "job.py"
    file.write_text(text)
    with disk.unchanging():
        calls = [
            call for call in PythonSurvey(Reading({}, file), file).main.calls() if not call.off
        ]
    ways, is_refused = {}, False
    for call in calls:
        command = call.command
        if (
            not command
            or call.needs
            or placeholders("".join([*command.arguments, *command.env.values()]))
        ):
            is_refused = True
            continue
        ways.setdefault((command.arguments, command.env.get("DBT_TARGET")), []).append(
            call.conditions
        )
    sure = {command for command in ways if one_always_holds(ways[command])}
    code = compile(text, "job.py", "exec")
    for seed in range(8):
        ran, has_ended_well = really_run(code, seed)
        if not is_refused and not ran <= ways.keys():
            return f"it also ran {ran - ways.keys()}"
        if has_ended_well and not sure <= ran:
            return f"it did not run {sure - ran}"
    return "refused" if is_refused else "same"


def compare(seeds, folder):
    return {seed: verdict(RandomScript(seed).text(), folder) for seed in seeds}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        first = int(sys.argv[2]) if sys.argv[2:] else 0
        found = compare(range(first, first + int(sys.argv[1])), Path(name))
    wrong = {seed: text for seed, text in found.items() if text not in ("same", "refused")}
    for seed in sorted(wrong, key=lambda seed: len(RandomScript(seed).text()))[:8]:
        print(f"# {seed}: {wrong[seed]}\n{RandomScript(seed).text().removeprefix(HEAD)}")
    print(Counter("wrong" if seed in wrong else text for seed, text in found.items()))
    sys.exit(bool(wrong))
