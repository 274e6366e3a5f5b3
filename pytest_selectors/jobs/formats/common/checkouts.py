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
from pytest_selectors.jobs.shell.clones import remotes_of
from pytest_selectors.model.placeholder import placeholders, readable

_OF_THIS_RUN = re.compile(
    r"(refs/\w+/)?(main|master|HEAD|<(github|inputs|bundle\.git)\.[^>]*>\S*|)"
)
_KEY = "checkout.ref"  # under `with`, the branch or tag that the files on disk stand for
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
                f"that code, give `{_KEY}: {self.ref}` under `with`"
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
    remotes = [one for one in remotes_of(reading.root or Path()) if ":" in one]
    is_known = remotes and address and not placeholders(_name_in(address))
    if is_known and _name_in(address) not in map(_name_in, remotes):
        return OtherCode(at)
    ref = readable(ref).removeprefix("refs/heads/")
    if _OF_THIS_RUN.fullmatch(ref) or reading.given(_KEY) == ref:
        return None
    return OtherCode(at, ref)


def _name_in(address: str) -> str:
    """Only names are compared, as a mirror has another host and often another owner."""
    return re.split("[/:]", address.rstrip("/"))[-1].removesuffix(".git").lower()
