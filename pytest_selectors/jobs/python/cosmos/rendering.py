"""The settings of a DbtDag or DbtTaskGroup that decide which nodes it runs."""

from __future__ import annotations

from msgspec import Struct

from pytest_selectors.model.command import Command


class Rendering(Struct, frozen=True, kw_only=True):
    """Enum members go by their names in Cosmos."""

    command: Command  # the selection as one `dbt build`, in the context of the tasks
    select: list[str]
    exclude: list[str]
    selector: str
    text_for_list: str  # the key, if `select` or `exclude` was given as text
    load_modes: tuple[str, ...]  # several where it is not known which applies
    folder: str  # where the project is deployed, as far as that is known
    test_behavior: str
    detaches_tests: bool
    renders_sources: bool
    seed_behavior: str
    skips_ephemeral: bool
    is_watcher: bool  # one task builds all, and the others only watch it
    task_exclude: list[str]
    task_flags: list[str]
    test_flags: list[str]  # added for the tasks that run tests
