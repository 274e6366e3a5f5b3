"""Which Python files can lead to dbt or Dataform, by their text and that of what they import."""

from __future__ import annotations

import ast
import re
import sys
from enum import Flag, auto
from functools import cached_property, lru_cache
from pathlib import Path

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs import disk, signs
from pytest_selectors.jobs.imports import ModuleFinder, source_of
from pytest_selectors.jobs.python.source import is_main_block, parse
from pytest_selectors.jobs.signs import passages

# The packages whose decorators call a function as it is, and whose `*` replaces no setting.
TRANSPARENT_PACKAGES = sys.stdlib_module_names | set(
    """airflow prefect dagster dagster_dbt click typer tenacity backoff retry retrying pydantic
    flask fastapi functions_framework aws_lambda_powertools sentry_sdk typing_extensions""".split()
)
_STARTER = re.compile(
    r"subprocess|Subprocess|^(?:system|popen|execvp?|bash)$|os\.(?:system|popen)\b|\.bash\b"
    r"|shell_run|Shell(?:Operation|Task)|BashSensor"
    r"|(?<!Python)(?<!Empty)(?<!Dummy)(?<!Base)Operator"  # any other may run what it is given
)
_LIBRARY = re.compile(
    r"\b[dD]bt(?:Runner|Dag|TaskGroup|Core|Shell|CloudJob|\w*Operator)|DbtRunner|dagster_dbt"
    r"|prefect_dbt|[wW]orkflow_?[iI]nvocation|\bdbt\.main|dbt_cloud_job"
)
_SCRIPT = re.compile(r"""\.sh\b|(?:^|["'])(?:make|just)(?: |["']|$)|\.py(?:["' ]|$)""")
_TRIGGERS = (
    "TriggerDagRun",
    "SubDagOperator",
    "trigger_dag",
    "dags trigger",
    "run_deployment",
    "/dagRuns",
)
_SKIPS = ("SkipException", "SkipMixin", "skip_all_except")
_CHANGES = re.compile(
    r"environ(?:\[.*\] *=|\.update|\.setdefault|\.pop)|putenv|chdir|exit\(|Exit\b"
)
_CONTAINER = re.compile(r"\n\w[^=\n(]*= *(?:[\[{]|list\(|dict\(|set\()")  # a module's own
# These find the names that a module assigns or imports, and those that its functions change.
_AT_TOP = re.compile(r"\n(?:from \S+ import \([^)]*|(?:from \S+ )?import .*|\w[\w, ]*(?=[:=]))")
_CHANGED = re.compile(
    r"\n +(\w+)(?=[.\[])[\w.\[\]\"']*(?: [+|]?= |\.(?:append|extend|insert|add|update|pop|remove"
    r"|discard|clear|setdefault)\()"
)
_ON_PROCESS = re.compile(
    r"environ(?:\[.*\] *=(?!=)|\.update|\.setdefault|\.pop)|putenv|chdir|load_dotenv\("
)
_STARTS_AT_TOP = re.compile(r"(?m)^(?:subprocess\.\w+|os\.system)\(")


class Trait(Flag):
    """What a piece of code mentions."""

    NONE = 0
    CALL = auto()  # a call of dbt or Dataform, or the start of another job
    STARTER = auto()  # a way to start a program
    NAME = auto()  # one of the tools, or a script
    SKIP = auto()  # a way for a task to skip itself or others
    PUSHES = auto()  # a way to leave a value for later tasks
    TRIGGER = auto()  # a way to start another DAG
    OUTLET = auto()  # a task that updates an asset, for which another DAG may wait
    CHANGES = auto()  # a way to change the process or an outer variable, or to exit
    SHARES = auto()  # it is, has or uses an object that other code may hold too
    ACTS = auto()  # of a module: it changes the process as it is imported

    @cached_property
    def may_call(self) -> bool:
        return Trait.CALL in self or Trait.STARTER | Trait.NAME in self


@lru_cache(maxsize=65_536)
def traits_of_text(text: str) -> Trait:
    traits = Trait.NONE
    names_tool = signs.names_tool(text)
    if names_tool or _SCRIPT.search(text):
        traits |= Trait.NAME
    if _STARTER.search(text):
        traits |= Trait.STARTER
    if _LIBRARY.search(text) or (names_tool and signs.shows_call(text)):
        traits |= Trait.CALL
    return traits | _by_word(text)


def _by_word(text: str) -> Trait:
    traits = Trait.CALL | Trait.TRIGGER if any(word in text for word in _TRIGGERS) else Trait.NONE
    if "xcom_push" in text:
        traits |= Trait.PUSHES
    return traits | Trait.SKIP if any(word in text for word in _SKIPS) else traits


@disk.remembered
def traits_of_file(file: Path) -> Trait:
    """By its own text. A name counts only beside a way to start something."""
    text = source_of(file)
    traits = _by_word(text)
    if "outlets" in text:
        traits |= Trait.OUTLET
    outer = set(re.findall(r"\w+", " ".join(_AT_TOP.findall("\n" + text))))
    if " global " in text or _CHANGES.search(text) or not outer.isdisjoint(_CHANGED.findall(text)):
        traits |= Trait.CHANGES
    if _CONTAINER.search("\n" + text):
        traits |= Trait.SHARES
    if _acts_as_it_loads(file, text):
        traits |= Trait.ACTS
    has_starter = any(
        word in text for word in ("ubprocess", "os.", "ash", "hell", "Operator", "Sensor")
    )
    has_starter = has_starter and bool(_STARTER.search(text))
    if signs.names_tool(text) or (has_starter and _SCRIPT.search(text)):
        code = passages.of_text(file).text
        own = traits_of_text.__wrapped__(code)
        if own.may_call or (Trait.NAME in own and re.search("dagster|Operator", code)):
            traits |= Trait.CALL
    return traits | Trait.STARTER if has_starter else traits


def _acts_as_it_loads(file: Path, text: str) -> bool:
    """Whether its top level, or a function that this names, starts or changes a process."""
    if ("subprocess" in text or "os.system" in text) and _STARTS_AT_TOP.search(text):
        return True
    if not _ON_PROCESS.search(text):
        return False
    try:
        body = parse(file).body
    except SelectorsError:
        return False
    lines = text.split("\n")
    defined: dict[str, str] = {}
    running = ""
    for node in body:
        code = "\n".join(lines[node.lineno - 1 : node.end_lineno])
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined[node.name] = code
        elif not is_main_block(node):
            running += code + "\n"
    while called := [name for name in defined if f"{name}(" in running]:
        running += "\n".join(map(defined.pop, called))
    return bool(_ON_PROCESS.search(running))


class FileTraits:
    """The traits of files, with those of the modules that they import at any depth."""

    def __init__(self, finder: ModuleFinder) -> None:
        self._finder = finder
        self._known: dict[Path, Trait] = {}

    def of(self, file: Path) -> Trait:
        if file not in self._known:
            traits = Trait.NONE
            files = [file]
            seen = {file}
            for one in files:  # which grows
                traits |= self._known.get(one) or traits_of_file(one)
                if one not in self._known:
                    more = set(self._finder.imported_by(one)) - seen
                    seen |= more
                    files += more
            self._known[file] = traits
        return self._known[file]
