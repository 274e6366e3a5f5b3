"""Runs in dbt 1.x's own Python, and stands in for that Python by forking. It imports only dbt.

Most of a small parse goes on imports, and on reading dbt's own macros. So this parses one project
first, and remembers the results of functions that depend on nothing but a text.
"""

import contextlib
import functools
import gc
import inspect
import marshal
import os
import pkgutil
import runpy
import select
import socket
import sys
import traceback

import jinja2
from dbt.cli.main import dbtRunner
from dbt.contracts.graph.nodes import Macro

QUIET = ["--log-level", "none", "--log-level-file", "none"]


def remember(owner, name, key_of, bind=lambda function: function):
    """Replaces a method with one that is called once for each key. A failure is not remembered."""
    method = inspect.getattr_static(owner, name)
    function, results = getattr(method, "__func__", method), {}

    @functools.wraps(function)
    def remembering(*arguments, **keywords):
        key = key_of(*arguments, **keywords)
        if key not in results:
            results[key] = function(*arguments, **keywords)
        return results[key]

    setattr(owner, name, bind(remembering))


def remember_pure_functions():
    def template_key(environment, source, *rest, **options):
        return type(environment), repr([source, rest, options])

    remember(jinja2.Environment, "parse", template_key)
    remember(jinja2.Environment, "compile", template_key)

    find_all = jinja2.nodes.Node.find_all

    def find_all_once(template, kind):
        found = vars(template).setdefault("found", {})
        if kind not in found:
            found[kind] = list(find_all(template, kind))
        return iter(found[kind])

    jinja2.nodes.Template.find_all = find_all_once

    validated = next(cls for cls in Macro.__mro__ if cls.__name__ == "dbtClassMixin")
    remember(validated, "validate", lambda cls, data: (cls, repr(data)), classmethod)

    blocks = sys.modules.get("dbt_common.clients._jinja_blocks")
    blocks = blocks or sys.modules["dbt.clients._jinja_blocks"]

    def blocks_key(iterator, *arguments, **options):
        tags = iterator.tag_parser
        return getattr(tags, "text", None) or getattr(tags, "data", ""), repr([arguments, options])

    remember(blocks.BlockIterator, "lex_for_blocks", blocks_key)

    modules, iter_modules = list(pkgutil.iter_modules()), pkgutil.iter_modules
    pkgutil.iter_modules = lambda *a, **k: iter_modules(*a, **k) if a or k else modules
    inspect.getframeinfo = lambda frame, context=1: inspect.Traceback("", 0, "", None, None)


def run_as_python(arguments):
    """The exit status of `python ARGUMENTS`."""
    try:
        if arguments[0] == "-c":
            sys.argv = ["-c", *arguments[2:]]
            exec(arguments[1], {"__name__": "__main__"})
        else:
            sys.argv = arguments
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as end:
        return int(end.code or 0)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def become(connection):
    """Takes over the client's streams, folder and variables, and does what it was asked."""
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    arguments, folder, env = marshal.loads(connection.makefile("rb").read())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    status = run_as_python(arguments)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def serve(listener):
    """Until standard input is closed. A call may last, so each has a process that waits for it."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork():
            connection.close()
            continue
        child = os.fork()
        if not child:
            become(connection)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with connection, contextlib.suppress(OSError):
            connection.send(bytes([status % 256]))
        os._exit(0)


def main():
    address, *parse_options = sys.argv[1:]
    gc.disable()
    remember_pure_functions()
    # The static parser would start threads, and a fork would wait for them for ever.
    dbtRunner().invoke(
        ["--no-static-parser", "--no-partial-parse", *QUIET, "parse", *parse_options]
    )
    gc.freeze()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        print("ready", flush=True)
        serve(listener)
    os._exit(0)


if __name__ == "__main__":
    main()
