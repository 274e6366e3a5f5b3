"""`pytest-selectors init`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from pytest_selectors.checks.base_commit import BaseCommit
from pytest_selectors.checks.guard.run import Guard, record_guard
from pytest_selectors.checks.locking import SpecLock
from pytest_selectors.checks.verdict import Options
from pytest_selectors.cli import init_summary
from pytest_selectors.cli.options import survey_of
from pytest_selectors.errors import Location, NeedsProfile, NeedsTarget, SelectorsError, shown
from pytest_selectors.model.context import Context
from pytest_selectors.resolve import doubts
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.spec.first_spec import first_spec, inventory_lines, is_unedited
from pytest_selectors.spec.lock import lock_path, write_lock
from pytest_selectors.spec.model import InventoryKeys, Spec
from pytest_selectors.spec.read import digest_of, spec_of
from pytest_selectors.support import yamlfile
from pytest_selectors.support.edit_config import collect_folder, require_plugin
from pytest_selectors.support.paths import SPEC_FOLDER
from pytest_selectors.support.save import save

USUAL_TARGET = "prod"
SPEC_NAMES = ("project.selectors.yml", "guard.selectors.yml")
MAX_ROUNDS = 5  # as one variable's value may bring another into play


def run(options: Namespace) -> int:
    survey = survey_of(options)
    flags, survey.workspace.flags = survey.workspace.flags, InventoryKeys()
    specs = _own_specs(survey)
    old = next((spec for spec in specs if spec.guard), None)
    if old and not is_unedited(old):
        _refuse_flags(old, survey.context, flags)
        spec, text = old, None
    else:
        draft = _SpecDraft(survey, specs, old, flags)
        try:
            draft.complete()
        except SelectorsError as error:
            if error.at and error.at.file == str(draft.path):  # it has not been written
                raise SelectorsError(error.message) from None
            raise
        spec, text = draft.spec(), draft.text()
    is_new = old is None or spec.digest != old.digest

    # A lock that is there gives up nothing, unless the spec now sees the project otherwise.
    wanted = Options(verbose=options.verbose, update=is_new, record=True)
    guard = Guard(spec, survey.workspace, SpecLock(spec, survey.workspace), wanted)
    update = guard.lock_update(guard.items())
    if is_new and text:
        _write(spec.path, text, old)
    written = write_lock([update]) if update else []
    if is_new:
        print(f"Wrote {shown(spec.path)} and {lock_path(spec.path).name}.")
    else:
        print(f"{shown(spec.path)} is left as it is.")
    for line in written if old else ():
        print(line)
    home = spec.path.parent
    of_pytest = list(filter(None, [require_plugin(survey.folder), collect_folder(home)]))
    for sentence in of_pytest:
        print(sentence)
    # Only now are the files as they will be committed.
    BaseCommit(spec, guard.today.survey, record_guard).remember(lambda: {"": guard.recording})

    print(init_summary.summary(guard, options.verbose))
    command = f"pytest {shlex.quote(shown(home))}"
    if not update:
        print(f"\nSomething has changed since the lock was written. `{command}` says what.")
        return 1
    if init_summary.has_unread_build(guard):
        print("\nThe guard is not complete, as it cannot read all that may build on a schedule.")
        print(f"Mend that as shown above, or else run `{command}` and commit it as it is.")
        return 1
    also = " and pytest's configuration" if of_pytest else ""
    print(f"\nRun `{command}`, and commit {shown(home)}/{also}.")
    return 0


class _SpecDraft:
    """The spec's keys: what an earlier `init` wrote, under the flags, and what the jobs need."""

    def __init__(
        self, survey: Survey, specs: list[Spec], old: Spec | None, flags: InventoryKeys
    ) -> None:
        self._folder, self._workspace = survey.folder, survey.workspace
        self.path = old.path if old else _new_path(survey.folder / SPEC_FOLDER)
        self._context = survey.context
        for spec in [old] if old else specs[:1]:
            written = replace(spec.context, project=None, state=None, manifest=None)
            self._context = written.overlaid(survey.context)
        self._other = next((spec for spec in specs if spec.inventory and spec is not old), None)
        if self._other:
            _refuse_flags(self._other, Context(), flags)
        keys = (old and old.inventory) or InventoryKeys()
        loads = {target.text: target for target in (*keys.load, *flags.load)}
        self._keys = replace(keys, values=keys.values | flags.values, load=tuple(loads.values()))

    def text(self) -> str:
        return first_spec(self._context, self._keys, self.path.parent)

    def spec(self) -> Spec:
        """As pytest will read it. From here on, the workspace has its inventory."""
        data = self.text().encode()
        spec = spec_of(yamlfile.parse(data, str(self.path)), digest_of(data))
        self._workspace.add_spec(spec)
        return spec

    def complete(self) -> None:
        if not self._context.profiles_dir:  # many keep it where only their jobs know to look
            survey, loader = self._survey(), self._workspace.loader_at(self._folder)
            found = loader.find_profiles(self._folder, survey.repository, self._context)
            self._context = replace(self._context, profiles_dir=found)
        for _ in range(MAX_ROUNDS):
            before = self.text()
            try:
                self._take_what_jobs_need(self._survey())
            except NeedsTarget:
                if self._context.target:
                    raise
                print(f"No profile names the target, so `target` is {USUAL_TARGET}. Check that.")
                self._context = replace(self._context, target=USUAL_TARGET)
            if self.text() == before:
                return

    def _survey(self) -> Survey:
        return Survey(self._folder, self.spec().context, self._workspace)

    def _take_what_jobs_need(self, survey: Survey) -> None:
        jobs = survey.inventory.own_jobs()
        starts_off = [job for job in jobs if job.schedule and job.schedule.starts_off]
        if starts_off and not survey.inventory.keys.assume_schedules_on and not self._other:
            print(
                "Some schedules are off until someone switches them on in the orchestrator's "
                "pages. `assume_schedules_on` takes them to be on. Check that."
            )
            self._keys = replace(self._keys, assume_schedules_on=True)
            return
        survey.open_projects()
        survey.selectors()
        resolutions = survey.known_of_jobs(jobs)
        calls = [call for job in resolutions for call in job.calls]
        errors = [error for job in resolutions for error in job.errors]
        for error in errors:
            if isinstance(error, NeedsTarget):
                raise error
        lacks_profile = any(isinstance(error, NeedsProfile) for error in errors)
        has_own = (self._folder / "profiles.yml").is_file()
        if lacks_profile and has_own and not self._context.profiles_dir:
            print("Some jobs do not show their profile, so the project's stands in. Check that.")
            self._context = replace(self._context, profiles_dir=self._folder)
        defaults = doubts.needed_variables(calls)
        if defaults:
            print(
                f"The project depends on {', '.join(defaults)}, which the jobs' machines may set. "
                "`env` has the project's own defaults. Check that the jobs have the same."
            )
            self._context = replace(self._context, env=defaults | self._context.env)


def _own_specs(survey: Survey) -> list[Spec]:
    specs = survey.workspace.specs(survey.repository, strict=True)
    folder_of = survey.workspace.folder_of
    return [spec for spec in specs if folder_of(spec.context, spec.path.parent) == survey.folder]


def _refuse_flags(spec: Spec, context: Context, flags: InventoryKeys) -> None:
    """`init` edits no file that someone else has written."""
    if context != Context() or inventory_lines(flags):
        _, *lines = first_spec(context, flags, spec.path.parent).splitlines()
        message = "this spec was not written by `init`, so add these to it, and run `init` alone:"
        raise SelectorsError("\n".join([message, *lines]), Location(str(spec.path)))


def _new_path(home: Path) -> Path:
    for name in SPEC_NAMES:
        if not (home / name).exists():
            return home / name
    raise SelectorsError("add `guard: true` to this spec.", Location(str(home / SPEC_NAMES[-1])))


def _write(path: Path, text: str, old: Spec | None) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
    except OSError as error:
        raise SelectorsError(f"cannot be written: {error.strerror}", Location(str(path))) from None
    save(path, text.encode(), replacing=path.read_bytes() if old else None)
