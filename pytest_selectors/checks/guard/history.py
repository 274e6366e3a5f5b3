"""What the guard is held to: the lock, and the base commit for what the lock lacks."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from pytest_selectors.checks.base_commit import BaseCommit, Recordings
from pytest_selectors.checks.guard.past import Past
from pytest_selectors.checks.guard.subjects import Today
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.recording import Recording
from pytest_selectors.report.text import some_of


class GuardHistory:
    """`current` gives today's recording. With `is_accepting`, the base need not be at hand."""

    def __init__(
        self,
        today: Today,
        recorded: Recording | None,
        commit: BaseCommit,
        current: Callable[[], Recordings],
        is_accepting: bool,
    ) -> None:
        self._today = today
        self._current = current
        self._is_accepting = is_accepting
        self._commit = commit
        self.locked = Past(recorded, today) if recorded else None

    @cached_property
    def base(self) -> Past | None:
        """Only where the lock lacks something, or something may have come and gone since."""
        if not self.locked:
            return None
        today, locked = self._today, self.locked
        lacking = sorted(map(today.graph.name, today.tracked - locked.known))
        lacking += [today.item_of(s.key) for s in today.subjects if s.key not in locked.subjects]
        if not lacking and not self._commit.may_hide_a_loss(today.node_folders):
            return None
        try:
            return self._read_base()
        except SelectorsError as error:
            if not lacking or self._is_accepting:
                return None
            why = f"It is needed as the lock lacks {some_of(lacking, 1)}, which may not be new."
            fix = "`pytest --selectors-update` records what is there now."
            raise SelectorsError(f"{error.message}\n{why} {fix}") from None

    @cached_property
    def pasts(self) -> list[Past]:
        return [past for past in (self.locked, self.base) if past]

    @cached_property
    def unrecorded(self) -> Past | None:
        """The base commit, if it is newer than the lock. It may have gained what is now lost."""
        return self.base if self.base and self._commit.has_same_lock() else None

    @cached_property
    def nearest(self) -> Past:
        """The base commit, or else the lock. It is for what is only told, and decides nothing."""
        assert self.locked
        with suppress(SelectorsError):
            return self.base or self._read_base() or self.locked
        return self.locked

    def _read_base(self) -> Past | None:
        found = self._commit.recordings(self._current)
        return Past(found[""], self._today) if found else None
