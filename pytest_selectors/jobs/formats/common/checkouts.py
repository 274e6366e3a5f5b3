"""Jobs that check out another repository, branch or tag, and so do not run the files on disk."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pytest_selectors.errors import Location
from pytest_selectors.jobs.calls import Call
from pytest_selectors.jobs.context import Reading
from pytest_selectors.jobs.shell.clones import is_another_repository, is_other_revision
from pytest_selectors.model.placeholder import placeholders, readable

_OF_THIS_RUN = re.compile(r"|refs/pull/.*|<(github\.event\.(?!client_payload)|bundle\.git\.).*>")
_ONLY_LOOKS = {"compile", "ls", "list"}


class OtherCode(Struct, frozen=True):
    """What a step has put in a folder."""

    at: Location
    ref: str = ""  # of this repository. Empty for another repository

    def unread(self, call: Call) -> Call:
        cause = "this may run on the project of another repository, which the job checks out"
        if self.ref:
            cause = (
                f"this runs on the code at {self.ref}, and not on these files. If they stand for "
                f"that code, give `checkout.ref: {self.ref}` under `with`"
            )
        return replace(call, command=None, cause=cause, behind=(*call.behind, self.at))

    def applied_to(self, call: Call, folder: Path, root: Path) -> Call:
        """The call, which is unread if it may run on the code in `folder`."""
        command = call.command
        if command is None or (self.ref and _ONLY_LOOKS.intersection(command.arguments[:1])):
            return call
        places = [os.path.relpath(command.folder or root, root)]
        places += [value for name, value in command.env.items() if name.endswith("PROJECT_DIR")]
        places += re.findall(r"--project-dir[=\0]([^\0]*)", "\0".join(command.arguments))
        if command.tool == "dataform":  # which takes its folder without a flag
            places += command.arguments
        is_inside = any(folder.name in Path(place).parts for place in places)
        if is_inside or folder == root or placeholders(" ".join([str(folder), *places])):
            return self.unread(call)
        return call


def other_code(reading: Reading, at: Location, address: str, ref: str) -> OtherCode | None:
    """None for the default branch of this repository, or the commit that the run is for."""
    if is_another_repository(reading, address):
        return OtherCode(at)
    ref = readable(ref).removeprefix("refs/heads/")
    if _OF_THIS_RUN.fullmatch(ref) or not is_other_revision(reading, ref):
        return None
    return OtherCode(at, ref)
