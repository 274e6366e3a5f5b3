"""Turns a dbt invocation into the query that dbt would evaluate for it."""

from __future__ import annotations

from pathlib import Path

import yaml
from msgspec.structs import replace

from pytest_selectors.dbt.environment.configuration import Configuration
from pytest_selectors.dbt.releases import Release
from pytest_selectors.dbt.syntax import state_traps
from pytest_selectors.dbt.syntax.command_line import Invocation
from pytest_selectors.dbt.syntax.resource_types import TypeFilter, kinds_taken, type_filter
from pytest_selectors.dbt.syntax.selectors_file import NamedSelector, SelectorsFile
from pytest_selectors.dbt.syntax.terms import EVERYTHING, parse_list
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model import dbt_flags as flags
from pytest_selectors.model.expression import INDIRECT_MODES, Expression, Group
from pytest_selectors.model.findings import Finding, advised
from pytest_selectors.model.placeholder import placeholders
from pytest_selectors.model.project import Query
from pytest_selectors.model.selection import Selection, Text
from pytest_selectors.support.yamlfile import Yaml

_EARLY_VERBS_WITH_INDIRECT_FLAG = ("ls", "build", "test", "compile")


class DbtQuery(Query, frozen=True, kw_only=True):
    """A query that remembers how it was written, so that another release can read it too."""

    invocation: Invocation
    written_definition: Yaml | None


def listing(selection: Selection) -> Invocation:
    """The `dbt ls` that a spec's own selection stands for."""
    written: dict[str, list[Text]] = {}
    if selection.selector:
        written["--selector"] = [selection.selector]
    if selection.select:
        written["--select"] = list(selection.select)
    if selection.exclude:
        written["--exclude"] = list(selection.exclude)
    if selection.resource_types:
        written["--resource-type"] = [Text(kind, selection.at) for kind in selection.resource_types]
    return Invocation("ls", written, selection.at, is_command=False)


def build_query(
    invocation: Invocation,
    definition: Yaml | None,
    state: Path | None,
    selectors: SelectorsFile,
    config: Configuration,
) -> DbtQuery:
    """`definition` and `state` are those of the spec, if it gives them."""
    release = config.release
    _refuse_what_the_release_lacks(invocation, release)
    indirect = _indirect_mode(invocation, config)
    types = type_filter(invocation, config)
    kinds = kinds_taken(invocation, types, config)

    name = invocation.value("--selector") or None
    remarks = []
    if selectors.default and not (name or definition or _selects_by_flags(invocation)):
        name = selectors.default
        remarks.append(f"The default selector {name} ({selectors.named[name].at}) applies here.")
    selector = None
    if definition:
        selector = selectors.define(definition)
    elif name:
        selector = selectors.get(name, invocation.at)

    expression = selectors.linked(_expression(invocation, selector, release))
    if invocation.value("--indirect-selection") and release.indirect_flag_overrides_yaml:
        expression = _without_own_modes(expression)
    traps = _traps(invocation, selectors, release)
    if selector:
        traps += selector.traps

    written_path = invocation.value("--target-path") or config.variable("TARGET_PATH")
    target_path = config.folder / (written_path or config.target_path)
    blind = state_traps.compares_with_itself(invocation, expression, target_path, config)
    traps += filter(None, [blind, state_traps.misses_macros(invocation, expression)])
    return DbtQuery(
        expression=expression,
        verb=_verb(invocation),
        kinds=kinds,
        indirect=indirect,
        state=_baseline_folder(invocation, state, config),
        target_path=target_path,
        full_refresh=_full_refresh(invocation, config),
        blind=blind,
        arguments=_arguments_for_ls(invocation, indirect, types, release),
        definition=yaml.serialize(definition.node) if definition else None,
        selector=name,
        traps=tuple(traps),
        remarks=tuple(remarks),
        invocation=invocation,
        written_definition=definition,
    )


def _refuse_what_the_release_lacks(invocation: Invocation, release: Release) -> None:
    at = invocation.at
    if invocation.verb == "freshness" and not release.freshness_verb:
        message = f"dbt {release.version} has no command `freshness`. Write `source freshness`."
        raise SelectorsError(message, at)
    too_new = flags.ONLY_IN_DBT_2.intersection(invocation.flags)
    if too_new and not release.new_flags:
        raise SelectorsError(f"{min(too_new)} needs dbt 2, and this is {release.version}", at)
    if invocation.overrun and release.one_value_after_equals:
        message = f"dbt 2 takes one value after {invocation.overrun}=. Write a space for the =."
        raise SelectorsError(message, at)


def _verb(invocation: Invocation) -> str:
    """With --check-all, a freshness command no longer skips nodes with no threshold."""
    if invocation.has("--check-all"):
        return f"{invocation.verb} --check-all"
    return invocation.verb


def _full_refresh(invocation: Invocation, config: Configuration) -> bool | None:
    if invocation.has("--full-refresh"):
        return True
    variable = config.variable("FULL_REFRESH")
    if placeholders(variable):
        return None
    return variable.strip().lower() in ("1", "true", "t", "yes", "y", "on")


def _selected_texts(invocation: Invocation) -> list[Text]:
    return invocation.texts("--select") + invocation.texts("--models")


def _selects_by_flags(invocation: Invocation) -> bool:
    return bool(_selected_texts(invocation)) or invocation.has("--exclude")


def _expression(
    invocation: Invocation, selector: NamedSelector | None, release: Release
) -> Expression:
    """A selector overrides --select, and before dbt 2 also --exclude."""
    select = _selected_texts(invocation)
    taken: Expression
    if selector:
        taken = selector.expression
    elif select:
        taken = parse_list(select, release)
    else:
        taken = EVERYTHING

    exclude = invocation.texts("--exclude")
    if not exclude or (selector and not release.flags_apply_beside_selector):
        return taken
    excluded = parse_list(exclude, release)
    return Group("difference", (taken, excluded), exclude[0].at, on_command_line=True)


def _without_own_modes(expression: Expression) -> Expression:
    """With every term following the command's mode of indirect selection."""
    if isinstance(expression, Group):
        return replace(expression, parts=tuple(map(_without_own_modes, expression.parts)))
    return replace(expression, indirect=None)


def _indirect_mode(invocation: Invocation, config: Configuration) -> str:
    """From the flag, else the variable, else the project's flags."""
    verb, at = invocation.verb, invocation.at
    written = invocation.value("--indirect-selection")
    if config.release.global_selection_flags or verb in _EARLY_VERBS_WITH_INDIRECT_FLAG:
        written = written or config.required("INDIRECT_SELECTION", at)
    elif written:
        raise SelectorsError(f"dbt {verb} has no flag --indirect-selection before 1.8", at)
    mode = str(written or config.flag("indirect_selection") or "eager").lower()
    if mode not in INDIRECT_MODES:
        message = f"indirect selection is one of {', '.join(INDIRECT_MODES)}, not {mode}"
        raise SelectorsError(message, at)
    return mode


def _baseline_folder(
    invocation: Invocation, from_spec: Path | None, config: Configuration
) -> Path | None:
    """A job's baseline is often fetched as it runs. Where it is absent, the spec's is used."""
    flag = invocation.value("--state")
    if flag:
        written = config.folder / flag
        if written.exists() or not from_spec:
            return written
    if from_spec:
        return from_spec
    variable = config.variable("STATE") or config.variable("ARTIFACT_STATE_PATH")
    return config.folder / variable if variable else None


def _arguments_for_ls(
    invocation: Invocation, indirect: str, types: TypeFilter, release: Release
) -> tuple[str, ...]:
    """The selection as `dbt ls` takes it, for when the installed dbt is asked."""
    words = []
    name = invocation.value("--selector")
    if name:
        words += ["--selector", name]

    select = _selected_texts(invocation)
    if select:
        lists_models = invocation.verb == "ls" and invocation.has("--models")
        # Whether `ls -m` means models alone is for dbt 2 to say.
        words.append("-m" if lists_models and release.models_flag_is_select else "--select")
        words += [text.text for text in select]
    if invocation.has("--exclude"):
        words.append("--exclude")
        words += [text.text for text in invocation.texts("--exclude")]

    # Where the flag overrides the modes in selectors.yml, it is passed only if it was written.
    if invocation.value("--indirect-selection") or not release.indirect_flag_overrides_yaml:
        words += ["--indirect-selection", indirect]
    if invocation.verb == "ls":
        words += types.arguments()
    return tuple(words)


def _traps(invocation: Invocation, selectors: SelectorsFile, release: Release) -> list[Finding]:
    """Flags that dbt ignores, or that switch off the default selector."""
    written = [flag for flag in ("--select", "--models", "--exclude") if invocation.has(flag)]
    name = invocation.value("--selector")
    traps = []
    if name and not release.flags_apply_beside_selector:
        for flag in written:
            summary = f"dbt ignores {flag} beside --selector"
            fix = f"The selection is {name} alone. Move the {flag} into a selector's definition."
            traps.append(advised("trap", summary, invocation.at, fix))
    if not name and selectors.default and written == ["--exclude"]:
        summary = f"--exclude switches off the default selector {selectors.default}"
        fix = (
            "dbt starts from the whole project instead. Define a selector that refers to "
            f'{selectors.default} and has the exclusion, or add --select "*" if all is meant.'
        )
        traps.append(advised("trap", summary, invocation.at, fix))
    return traps
