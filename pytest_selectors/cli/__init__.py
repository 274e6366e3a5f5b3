"""The `pytest-selectors` command. Exit status: 0 fine, 1 findings, 2 could not run."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from pytest_selectors.errors import SelectorsError
from pytest_selectors.report.text import printable

_SELECTION_FLAGS = (
    "Other flags are the tool's own: --select, --exclude, --selector, --resource-type, --state and "
    "the rest of `dbt ls`, or --tags, --actions and the rest of `dataform run`."
)
_COMMANDS = {
    "ls": "list a selection",
    "why": "say which jobs build a node, when and why, or why it is in or out of a selection",
    "lint": "find dead terms, empty selectors, traps and tag clashes, with no spec file",
    "jobs": "list every job that runs dbt or Dataform, with its schedule and calls",
    "init": "write a guard for every selector and job, and its lock",
    "diff": "show what each selector, job and check takes differently at a git ref, or under "
    "another dbt or target",
    "compile": "print a Dataform project's graph, for `manifest` on a machine without Node",
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options, flags = parser.parse_known_args(arguments)
    options.flags = flags
    if options.flags and options.name not in ("ls", "why"):
        parser.error(f"unrecognized arguments: {' '.join(options.flags)}")
    if arguments is None:
        gc.disable()  # the process is short, and makes little garbage
        atexit.register(gc.freeze)  # or Python would go through all of it as it ends
    try:
        status: int = importlib.import_module(f"{__name__}.{options.name}").run(options)
        sys.stdout.flush()
    except SelectorsError as error:
        print("\n".join(map(printable, f"error: {error}".split("\n"))), file=sys.stderr)
        return 2
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


class _Version(argparse.Action):
    """Looks the release up only when it is asked for, as that takes 20 ms."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"{parser.prog} {version(parser.prog)}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "--project-dir",
        default=".",
        metavar="DIR",
        help="default: at or above here, or the only one below",
    )
    shared.add_argument("-t", "--target", help="as dbt's flag")
    for flag in ("--vars", "--profile", "--profiles-dir"):
        shared.add_argument(flag, help="as dbt's flag")
    shared.add_argument(
        "--env",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an environment variable to parse with, as a spec's `env` (repeatable)",
    )
    shared.add_argument("-v", "--verbose", action="store_true", help="cut no list short")
    parser = argparse.ArgumentParser(prog="pytest-selectors", description=__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the release, and exit")
    subparsers = parser.add_subparsers(dest="name", required=True, metavar="COMMAND")
    commands = {
        name: subparsers.add_parser(
            name, help=text, description=text, parents=[shared], allow_abbrev=False
        )
        for name, text in _COMMANDS.items()
    }
    for name in ("lint", "jobs", "init", "diff"):
        commands[name].add_argument(
            "--with",
            dest="values",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="a value for every job that asks for it (repeatable)",
        )
        commands[name].add_argument(
            "--load",
            action="append",
            default=[],
            metavar="MODULE:NAME",
            help="import these Dagster Definitions, or this function that lists jobs (repeatable)",
        )
    commands["jobs"].add_argument(
        "-o", "--output", "--format", choices=["text", "json"], default="text"
    )
    for name in ("ls", "why", "lint", "jobs"):
        commands[name].add_argument(
            "--manifest", metavar="PATH", help="use this graph instead of parsing"
        )
    for name in ("ls", "why"):
        commands[name].epilog = _SELECTION_FLAGS
        commands[name].add_argument(
            "--command", metavar="LINE", help="take what this whole line would execute"
        )
    commands["why"].usage = "pytest-selectors why NODE [flags]"
    commands["ls"].add_argument(
        "-o", "--output", "--format", choices=["name", "unique_id", "json"], default="name"
    )
    other_side = commands["diff"].add_mutually_exclusive_group(required=True)
    other_side.add_argument("ref", metavar="REF", nargs="?", help="a commit, branch or tag")
    other_side.add_argument("--against-dbt", metavar="PATH", help="another dbt's executable")
    other_side.add_argument("--against-target", metavar="NAME", help="another target")
    commands["diff"].add_argument(
        "--format", "--output", choices=["text", "markdown", "json"], default="text"
    )
    return parser
