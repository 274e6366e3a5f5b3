"""dbt 1.x's own command, less the time that it wastes. Runs as a script under dbt's Python.

It takes the path of `dbt` and then its arguments. With --serve in their place it imports dbt once,
and runs each call that started.py sends in a process of its own, forked from this one.
"""

import functools
import gc
import importlib
import inspect
import json
import os
import socket
import sys
import traceback
from contextlib import suppress
from typing import Any, NoReturn

# A parse keeps nearly all that it allocates, so collections of garbage find little. These are
# rare, and only over what is new since the last one, which still bounds the memory.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 1_000_000
_NEVER = 2**30


def main() -> None:
    program, *arguments = sys.argv[1:]
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = os.path.dirname(program)  # as for the `dbt` script itself
    sys.argv = [program, *arguments]
    gc.disable()
    _spare_repeated_work()
    cli = importlib.import_module("dbt.cli.main").cli
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS, _NEVER, _NEVER)
    gc.enable()
    if arguments[0] != "--serve":
        os._exit(_status_of(cli))  # freeing the manifest would be wasted
    _serve(cli)


def _spare_repeated_work() -> None:
    """Each of these gives dbt the result that it would have had."""
    jinja2 = importlib.import_module("jinja2")
    parse, parsed = jinja2.Environment.parse, {}

    def parse_once(environment: Any, *arguments: Any, **keywords: Any) -> Any:
        """dbt parses every macro twice, and only reads the trees."""
        key = type(environment), repr([arguments, keywords])
        if key not in parsed:
            parsed[key] = parse(environment, *arguments, **keywords)
        return parsed[key]

    jinja2.Environment.parse = parse_once
    inspect.stack = functools.partial(inspect.stack, context=0)  # which reads no source file
    search = inspect.getmodule

    def module_of(thing: Any, *others: Any) -> Any:
        """For a frame, Python would resolve the path of every module that is loaded."""
        module = inspect.isframe(thing) and sys.modules.get(thing.f_globals.get("__name__", ""))
        return module or search(thing, *others)

    vars(inspect)["getmodule"] = module_of
    with suppress(ImportError, AttributeError):
        importlib.import_module("mashumaro.config").BaseConfig.lazy_compilation = True
        schema = importlib.import_module("mashumaro.jsonschema.schema")
        encoded = schema._default

        def default(kind: Any, value: Any, *others: Any, **keywords: Any) -> Any:
            """It compiles a class to encode each default, where validation looks at none."""
            is_plain = value is None or type(value) in (str, int, bool)
            return value if is_plain else encoded(kind, value, *others, **keywords)

        vars(schema)["_default"] = default


def _status_of(cli: Any) -> int:
    status = 0
    try:
        cli()
    except SystemExit as end:
        status = int(bool(end.code))
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    return status


def _serve(cli: Any) -> NoReturn:
    """Each message on standard input brings the socket of one call."""
    calls = socket.socket(fileno=0)
    while received := socket.recv_fds(calls, 1, 1)[1]:
        if not os.fork():
            _answer(cli, socket.socket(fileno=received[0]))
        os.close(received[0])
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(0)


def _answer(cli: Any, call: socket.socket) -> NoReturn:
    """Sends back what dbt prints, and then a zero byte if it succeeded."""
    arguments, folder, env = json.load(call.makefile("rb"))
    for stream in range(3):
        os.dup2(call.fileno(), stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv[1:] = arguments
    if _status_of(cli) == 0:
        call.sendall(b"\0")
    call.shutdown(socket.SHUT_WR)
    os._exit(0)


if __name__ == "__main__":
    main()
