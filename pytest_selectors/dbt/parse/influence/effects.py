"""What a template or a macro does with the values that it reads."""

from __future__ import annotations

from msgspec import Struct

from pytest_selectors.dbt.parse.influence.values import CONFIG, Influence, Reads, config_keys
from pytest_selectors.errors import Location

# A macro is analysed once. These stand in its effects for what each call then supplies.
ARGUMENTS = "<arguments>"
CONTROL = "<control>"  # what decides whether it runs at all
ANYTHING_READ = "<anything read>"
# These flow like values, so that the analysis sees where they end up.
FUNCTION = "<function> "  # before the name of one that is passed around
ANY_FUNCTION = "*"  # the name of one that is picked by a computed name
CODE = "<code> "  # before a string that holds Jinja
RELATION = "<relation>"  # the result of a ref, which in a parse names the calling node

# Where values can end up. So can a config, as CONFIG and its key, and a var that is changed.
GRAPH = "graph"
GUARD = "guard"
GUARD_IF_UNSET = "guard if unset"
MERGES_NAMES = "merges names"
RENDERED = "rendered"  # beside an argument that is rendered, and so may be code
RESULT = "result"
WRITTEN_TO_ARGUMENTS = "written to arguments"
SEEN = "seen"

NOWHERE = Location("")


class Effects(Struct):
    """The values that reach each sink."""

    sinks: dict[str, Reads] = {}
    calls_unnamed: bool = False

    def add(self, sink: str, reads: Reads) -> None:
        if reads:
            self.sinks[sink] = reads | self.sinks.get(sink, {})

    def add_config(self, key: str, reads: Reads) -> None:
        for spelling in config_keys(key):
            self.add(CONFIG + spelling, reads)

    def get(self, sink: str) -> Reads:
        return self.sinks.get(sink, {})

    @property
    def size(self) -> int:
        return sum(map(len, self.sinks.values())) + self.calls_unnamed

    def merge(self, other: Effects) -> None:
        """For where either of the two may be what runs."""
        for sink, reads in other.sinks.items():
            self.add(sink, reads)
        self.calls_unnamed |= other.calls_unnamed

    def absorb(self, callee: Effects, arguments: Reads, control: Reads) -> Reads:
        """Adds the effects of a call, and gives its result."""
        for sink, reads in callee.sinks.items():
            if sink not in (RESULT, WRITTEN_TO_ARGUMENTS, RENDERED):
                self.add(sink, supplied(reads, arguments, control))
        self.calls_unnamed |= callee.calls_unnamed
        # Whether the call happens is the caller's to account for.
        return supplied(callee.get(RESULT), arguments, {})

    def influence(self) -> Influence:
        """The effects of a whole file, in terms of values alone."""
        found = Influence(
            graph=only_values(self.get(GRAPH)),
            guards=only_values(self.get(GUARD)),
            guards_if_unset=only_values(self.get(GUARD_IF_UNSET)),
            seen=only_values(self.get(SEEN)),
            calls_unnamed=self.calls_unnamed,
        )
        if at := self.get(GRAPH).get(RELATION):
            found.guards |= dict.fromkeys([f"{CONFIG}database", f"{CONFIG}schema"], at)
        for sink, reads in self.sinks.items():
            if sink.startswith("var."):
                found.feeds[sink] = only_values(reads)
            elif sink.startswith(CONFIG):
                values = only_values(reads)
                if RELATION in reads:
                    parts = [f"{CONFIG}database", f"{CONFIG}schema", f"{CONFIG}alias"]
                    values |= dict.fromkeys(parts, reads[RELATION])
                if values:
                    found.configs[sink.removeprefix(CONFIG)] = values
        return found


def supplied(reads: Reads, arguments: Reads, control: Reads) -> Reads:
    """A macro's `reads` as they are in one call."""
    found = {name: at for name, at in reads.items() if name not in (ARGUMENTS, CONTROL)}
    if ARGUMENTS in reads:
        found = arguments | found
    if CONTROL in reads:
        found = control | found
    return found


def as_control(reads: Reads) -> Reads:
    """A function or code that a condition only looks at goes nowhere."""
    return {name: at for name, at in reads.items() if not name.startswith((FUNCTION, CODE))}


def tokens(reads: Reads, prefix: str) -> list[str]:
    """The functions or the pieces of code that are among `reads`."""
    return [name.removeprefix(prefix) for name in reads if name.startswith(prefix)]


def only_values(reads: Reads) -> Reads:
    return {name: at for name, at in reads.items() if not name.startswith("<")}
