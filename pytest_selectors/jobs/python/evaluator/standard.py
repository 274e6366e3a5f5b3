"""The builtins, and the functions of the standard library, that are followed."""

from __future__ import annotations

import posixpath
import shlex
import textwrap
from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.python.evaluator import (
    folders,
    functions,
    handlers,
    loops,
    methods,
    objects,
    operations,
    paths,
    variables,
)
from pytest_selectors.jobs.python.evaluator.state import PythonState
from pytest_selectors.jobs.python.evaluator.values import (
    UNSET,
    CallArguments,
    Either,
    Entries,
    External,
    Function,
    GivenText,
    Instance,
    Modelled,
    Mutable,
    Namespace,
    PathText,
    Several,
    UserClass,
    Value,
    keys_in,
    last_name,
    replaced,
)
from pytest_selectors.model.placeholder import readable
from pytest_selectors.support import yamlfile

if TYPE_CHECKING:
    from pytest_selectors.jobs.python.evaluator.interpreter import Evaluator

_PATHS = ("pathlib.Path", "pathlib.PurePath", "pathlib.PurePosixPath", "pathlib.PosixPath")
_LOADERS = "json.load json.loads yaml.safe_load yaml.load yaml.full_load".split()
_HOLDERS = """
    contextlib.suppress types.SimpleNamespace SystemExit datetime.datetime
    pendulum.datetime pendulum.duration pendulum.timezone pytz.timezone
""".split()
_TYPES: dict[str, type] = {"str": str, "int": int, "bool": bool, "float": float, "dict": Entries}
_ON_KNOWN_DATA: dict[str, Callable[..., object]] = {"int": int, "min": min, "max": max, "sum": sum}
_MAX_RANGE = 20


def call(evaluator: Evaluator, name: str, given: CallArguments) -> Value:
    """UNSET for a function that is not listed, or that is given a keyword which is not."""
    state, ways = evaluator.state, evaluator.state.ways
    first = given.get(0)
    if name in _PURE and given.keywords.keys().isdisjoint(_NOT_FOLLOWED.get(name, ())):
        is_deep = name not in _SHALLOW
        return ways.cases(given.values(), lambda: _PURE[name](state, given), is_deep)
    if name in _ON_KNOWN_DATA and not given.keywords:
        compute = partial(operations.by_python, state, _ON_KNOWN_DATA[name], *given.positional)
        return ways.cases(given.values(), compute)
    if name.startswith("os.path."):
        return ways.cases(given.values(), lambda: paths.function(state, last_name(name), given))
    if name in _PATHS:
        return ways.cases(given.values(), lambda: paths.joined(state, given.positional))
    if name in _LOADERS:
        return ways.each(given.get(0, "stream", "fp"), partial(_loaded, state))
    if name in _HOLDERS or last_name(name) in ("timedelta", "relativedelta"):
        return Instance(name, ways.birth(), given)
    match name:
        case "dataclasses.field" | "pydantic.Field":
            return Instance(objects.FIELD, ways.birth(), given)
        case "functools.partial" if given.positional:
            return _partial(evaluator, given)
        case "functools.wraps":
            return Modelled(lambda inner: _wrapper(inner.get(0), first))
        case "importlib.resources.files" if isinstance(first, Namespace):
            return PathText(first.file.parent)
        case "asyncio.run":
            return functions.finished(evaluator, first)
        case "getattr" if len(given.positional) == 2:
            return objects.attribute_named(evaluator, first, given.get(1))
        case "setattr" if state.is_known(given.get(1)):
            attribute, value = state.text(given.get(1)), given.get(2)
            return ways.each(
                first, lambda one: variables.set_attribute(evaluator, one, attribute, value)
            )
        case "map" | "filter" if len(given.positional) == 2:
            return _mapped(evaluator, name, first, given.get(1))
        case "sys.exit" | "exit" | "quit" | "os._exit":
            return handlers.leave(state, first)
    return UNSET


def _wrapper(wrapper: Value, wrapped: Value) -> Value:
    if isinstance(wrapper, Function):
        wrapper.wraps = wrapped
    return wrapper


def _partial(evaluator: Evaluator, given: CallArguments) -> Modelled:
    function, *first = given.positional
    fixed = CallArguments(first, given.keywords, given.rest)

    def call_it(more: CallArguments) -> Value:
        return evaluator.call(function, fixed.updated(more))

    held: dict[str, Value] = {"keywords": tuple(given.keywords.values())}
    return Modelled(call_it, held, wraps=function, bound=tuple(first))


def _mapped(evaluator: Evaluator, name: str, function: Value, whole: Value) -> Value:
    state, ways = evaluator.state, evaluator.state.ways
    with ways.assuming({ways.test(f"the result of {name} is used up"): True}):
        result = state.box(())

        def one_pass(item: Value) -> Value:
            found = item if function is None else evaluator.call(function, CallArguments([item]))
            add = partial(methods.call, state, result, "append")
            if name == "map":
                return add(CallArguments([found]))
            return ways.each(
                state.truth(found), lambda one: add(CallArguments([item])) if one else None
            )

        loops.for_each(evaluator, whole, one_pass)
    return state.box(result.value, "iterator")


def _list(state: PythonState, given: CallArguments) -> Value:
    is_unordered = getattr(state.ways.narrowed(given.get(0)), "kind", "") in ("set", "unordered")
    return state.box(state.slots(given.get(0, default=())), "unordered" if is_unordered else "list")


def _tuple(state: PythonState, given: CallArguments) -> Value:
    box = _list(state, given)
    return box.value if isinstance(box, Mutable) and box.kind == "list" else box


def _set(state: PythonState, given: CallArguments) -> Value:
    return state.box(methods.distinct(state, state.items(given.get(0, default=()))), "set")


def _sorted(state: PythonState, given: CallArguments) -> Value:
    """Of plain data, or of pairs that begin with distinct texts."""
    items = state.items(given.get(0))
    keys = [item[0] if isinstance(item, tuple) and item else item for item in items]
    texts = [item for item in items if isinstance(item, str)]
    if len(texts) == len(items) and len({posixpath.dirname(text) for text in texts}) == 1:
        keys = [posixpath.basename(text) for text in texts]  # so the folder need not be known
    if len(set(map(state.text, keys))) < len(items):
        keys = list(items)

    def order(plain: list[str], is_reversed: bool) -> list[int]:
        return sorted(range(len(plain)), key=plain.__getitem__, reverse=bool(is_reversed))

    places = state.items(
        operations.by_python(state, order, tuple(keys), given.get(None, "reverse"))
    )
    if any(not isinstance(place, int) for place in places):
        return state.derived(items)
    return state.box(tuple(items[place] for place in places if isinstance(place, int)))


def copied(state: PythonState, value: Value, is_deep: bool = False) -> Value:
    def inner(part: Value) -> Value:
        return replaced(part, partial(copied, state, is_deep=True)) if is_deep else part

    value = state.ways.narrowed(value)
    if isinstance(value, Mutable):
        return state.box(inner(value.value), value.kind)
    if isinstance(value, tuple):
        return tuple(map(inner, value))
    if isinstance(value, Entries):
        return Entries({key: inner(slot) for key, slot in value.slots.items()}, value.rest)
    if isinstance(value, Instance) and not value.is_task and value.kind != "enum":
        copy = Instance(value.kind, state.ways.birth(), value.arguments, value.of)
        for name, cell in value.cells.items():
            copy.define(name, inner(cell.value))
        return copy
    return value


def _of_items(use: Callable[..., Value]) -> Callable[[PythonState, CallArguments], Value]:
    """For a function that needs to know how many items there are, but not what they are."""

    def function(state: PythonState, given: CallArguments) -> Value:
        lists = [state.items(one) for one in given.positional]
        if not lists or any(isinstance(item, Several) for items in lists for item in items):
            return state.derived(*lists)
        result = use(*lists)
        return state.box(result, "iterator") if isinstance(result, tuple) else result

    return function


def _enumerate(state: PythonState, given: CallArguments) -> Value:
    start = state.data(given.get(1, "start", default=0))
    if not isinstance(start, int):
        return state.derived(*given.values())
    return _of_items(lambda items, *_: tuple(enumerate(items, start)))(
        state, CallArguments([given.get(0)])
    )


def _range(state: PythonState, given: CallArguments) -> Value:
    def short(*ends: int) -> tuple[int, ...]:
        return tuple(range(*ends)[: _MAX_RANGE + 1])

    found = operations.by_python(state, short, *given.positional)
    return state.computed() if isinstance(found, tuple) and len(found) > _MAX_RANGE else found


def _any(state: PythonState, given: CallArguments, wanted: bool = True) -> Value:
    """`any`, or with `wanted` false the opposite of `all`."""
    truths = [state.truth(item) for item in state.items(given.get(0))]
    if any(truth is wanted for truth in truths):
        return wanted
    if all(isinstance(truth, bool) for truth in truths):
        return not wanted
    return state.undecided(None, *given.values())


def _is_instance(state: PythonState, given: CallArguments) -> Value:
    value, kinds = state.data(given.get(0)), given.get(1)
    box = getattr(state.ways.narrowed(given.get(0)), "kind", "tuple")
    for kind in kinds if isinstance(kinds, tuple) else [kinds]:
        name = kind.name if isinstance(kind, External) else ""
        if isinstance(value, Instance) and value.of and isinstance(kind, UserClass):
            holds = kind in value.of.lineage()
        elif not isinstance(value, str | int | float | tuple | Entries | None):
            return state.undecided(("isinstance", kinds), value)
        elif name in ("list", "tuple", "set"):
            holds = isinstance(value, tuple) and box.replace("unordered", "list") == name
        elif name in _TYPES:
            holds = isinstance(value, _TYPES[name]) and not isinstance(value, PathText)
        else:
            return state.undecided(None)
        if holds:
            return True
    return False


def _variable(state: PythonState, given: CallArguments) -> Value:
    return operations.item(state, state.environ, given.get(0, "key"), given.get(1, "default"))


def _loaded(state: PythonState, source: Value) -> Value:
    """JSON or YAML, from text or from a file of the repository."""
    if isinstance(source, Instance) and source.kind == paths.OPEN_FILE:
        source = paths.content(state, source.arguments.get(0))
    if not isinstance(source, str) or keys_in(source):
        return state.derived(source)
    try:
        return state.boxed(_data_in(source))
    except SelectorsError:
        return state.computed()


@lru_cache(maxsize=256)
def _data_in(text: str) -> object:
    return yamlfile.parse(text.encode(), "text").plain()


def _text(state: PythonState, given: CallArguments) -> str:
    return state.text(given.get(0, default=""))


def _globbed(state: PythonState, given: CallArguments) -> Value:
    folder, _, pattern = _text(state, given).rpartition("/")
    return state.computed() if given.keywords else folders.listed(state, folder, pattern, str)


def _which(state: PythonState, given: CallArguments) -> Value:
    name = _text(state, given)
    if "dbt" in name:
        return name
    return Either(state.ways.test(f"{readable(name)} is installed"), name, None)


def _length(state: PythonState, given: CallArguments) -> Value:
    value = state.data(given.get(0))
    if isinstance(value, str) and not isinstance(value, GivenText):
        return operations.by_python(state, len, value)
    return _of_items(len)(state, given)


_PURE: dict[str, Callable[[PythonState, CallArguments], Value]] = {
    "str": _text,
    "os.fspath": _text,
    "bool": lambda state, given: state.truth(given.get(0)),
    "list": _list,
    "tuple": _tuple,
    "set": _set,
    "frozenset": _set,
    "dict": lambda state, given: state.box(methods.table_of(state, given)),
    "sorted": _sorted,
    "len": _length,
    "zip": _of_items(lambda *lists: tuple(zip(*lists, strict=False))),
    "reversed": _of_items(lambda items: items[::-1]),
    "itertools.chain": _of_items(lambda *lists: sum(lists, ())),
    "enumerate": _enumerate,
    "range": _range,
    "any": _any,
    "all": partial(_any, wanted=False),
    "isinstance": _is_instance,
    "open": lambda state, given: paths.opened(state, state.text(given.get(0, "file"))),
    "copy.copy": lambda state, given: copied(state, given.get(0)),
    "copy.deepcopy": lambda state, given: copied(state, given.get(0), is_deep=True),
    "typing.cast": lambda state, given: given.get(1),
    "os.getenv": _variable,
    "os.listdir": lambda state, given: folders.listed(state, _text(state, given), "*", None),
    "glob.glob": _globbed,
    "shutil.which": _which,
    "shlex.split": lambda state, given: methods.edited(state, _text(state, given), shlex.split),
    "shlex.quote": lambda state, given: shlex.quote(_text(state, given)),
    "shlex.join": lambda state, given: shlex.join(map(state.text, state.items(given.get(0)))),
    "json.dumps": lambda state, given: state.json(given.get(0)),
    "yaml.safe_dump": lambda state, given: state.json(given.get(0)),  # JSON is YAML too
    "textwrap.dedent": lambda state, given: textwrap.dedent(_text(state, given)),
}
# These look at a container, but not at its items.
_SHALLOW = (
    "bool",
    "list",
    "tuple",
    "dict",
    "isinstance",
    "copy.copy",
    "copy.deepcopy",
    "typing.cast",
)
_NOT_FOLLOWED = {"sorted": ["key"], "shlex.split": ["comments", "posix"]}  # keywords
