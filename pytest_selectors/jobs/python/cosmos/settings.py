"""Reads the arguments of Cosmos's DAGs, task groups and operators."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence

from pytest_selectors.errors import Location, SelectorsError
from pytest_selectors.jobs.python.cosmos.rendering import Rendering
from pytest_selectors.jobs.python.evaluator.state import ENVIRON
from pytest_selectors.jobs.python.evaluator.values import Entries, GivenText, Instance, Value
from pytest_selectors.jobs.python.options import TaskOptions, variables_in
from pytest_selectors.model.command import Command
from pytest_selectors.model.placeholder import placeholder, without_placeholders

OF_OPERATORS = """
    select exclude selector models indirect_selection dbt_cmd_flags dbt_cmd_global_flags vars
    interceptors full_refresh project_dir environment_variables profile_config
""".split()
_PROFILE_ORDER = ("profile_name", "target_name", "profiles_yml_filepath", "profile_mapping")
# Each kind of container has its own argument for variables.
_ENV_KEYS = ("env", "env_vars", "environment", "environment_variables")
_LOAD_MODES = ("AUTOMATIC", "CUSTOM", "DBT_LS", "DBT_LS_FILE", "DBT_LS_CACHE", "DBT_MANIFEST")
_TEST_BEHAVIORS = ("AFTER_EACH", "AFTER_ALL", "BUILD", "NONE")
_INDIRECT_MODES = ("EAGER", "CAUTIOUS", "BUILDABLE", "EMPTY")
_SOURCE_BEHAVIORS = ("NONE", "ALL", "WITH_TESTS_OR_FRESHNESS")
_SEED_BEHAVIORS = ("ALWAYS", "WHEN_SEED_CHANGES", "RENDER_ONLY", "NONE")
_WATCHERS = ("WATCHER", "WATCHER_KUBERNETES", "WATCHER_GCP_GKE")
_EXECUTION_MODES = """
    LOCAL VIRTUALENV AIRFLOW_ASYNC DOCKER KUBERNETES AWS_EKS AWS_ECS AZURE_CONTAINER_INSTANCE
    GCP_CLOUD_RUN_JOB GCP_GKE
""".split()
_RENDER_KEYS = """
    select exclude selector load_method test_behavior should_detach_multiple_parents_tests
    source_rendering_behavior source_pruning seed_rendering_behavior node_converters
    ephemeral_models_as_empty_operator env_vars dbt_project_path dbt_ls_path emit_datasets
    invocation_mode dbt_deps node_conversion_by_task_group dbt_executable_path enable_mock_profile
    group_nodes_by_folder normalize_task_id normalize_task_display_name enable_owner_inheritance
    airflow_vars_to_purge_dbt_ls_cache airflow_vars_to_purge_dbt_yaml_selectors_cache
""".split()
_SELECTING_FLAG = re.compile(r"-[sm].*|--(select|models?|exclude|selector)(=.*)?")


class UnreadSetting(SelectorsError):
    """A setting that may change which nodes run cannot be followed."""


def operator_command(verb: str, operator: TaskOptions, at: Location) -> Command:
    if operator.rest:
        raise UnreadSetting("some arguments of this operator could not be evaluated")
    words = verb.split()
    for key in ("select", "exclude", "selector", "models"):
        if operator.has(key):
            words += [f"--{key}", " ".join(operator.words(key))]
    words += _extra_flags(operator) + operator.flag("--indirect-selection", "indirect_selection")
    return _in_context(words, operator, at)


def read_rendering(group: TaskOptions, at: Location) -> Rendering:
    project = _config(group, "project_config", ["dbt_project_path"])
    execution = _config(group, "execution_config", ["execution_mode"])
    render = _config(group, "render_config")
    _refuse_what_is_not_followed(render)
    load_modes = _load_modes(group, project, render)
    mode = _member(execution, "execution_mode", [*_EXECUTION_MODES, *_WATCHERS], "LOCAL")
    task = _task_arguments(group, project, execution, render)
    if "DBT_LS" in load_modes:
        _doubt_what_the_listing_lacks(task, project, render)
    flags = _extra_flags(task)
    if task.has("selector") or task.has("models") or any(map(_SELECTING_FLAG.fullmatch, flags)):
        raise UnreadSetting("`operator_args` changes the selection of every task")

    words = ["build"]
    for key in ("select", "exclude", "selector"):
        words += render.flag(f"--{key}", key)
    if "{{" in " ".join(words):
        raise UnreadSetting("Cosmos selects as the DAG loads, so it fills in no template there")
    test_flags = _test_flags(execution, task, mode in _WATCHERS)
    as_text = [key for key in ("select", "exclude") if _is_text(render.get(key))]
    return Rendering(
        command=_in_context([*words, *test_flags, *flags], task, at),
        select=render.words("select"),
        exclude=render.words("exclude"),
        selector=render.text("selector"),
        text_for_list=as_text[0] if as_text else "",
        load_modes=load_modes,
        folder=without_placeholders(task.text("project_dir"), ""),
        test_behavior=_member(render, "test_behavior", _TEST_BEHAVIORS, "AFTER_EACH"),
        detaches_tests=_switch(render, "should_detach_multiple_parents_tests", False),
        renders_sources=_member(render, "source_rendering_behavior", _SOURCE_BEHAVIORS, "NONE")
        != "NONE",
        seed_behavior=_member(render, "seed_rendering_behavior", _SEED_BEHAVIORS, "ALWAYS"),
        skips_ephemeral=_switch(render, "ephemeral_models_as_empty_operator", True),
        is_watcher=mode in _WATCHERS,
        task_exclude=task.words("exclude"),
        task_flags=flags,
        test_flags=test_flags,
    )


def _unread(key: str) -> UnreadSetting:
    return UnreadSetting(f"`{key}` could not be evaluated")


def _config(owner: TaskOptions, key: str, order: Sequence[str] = ()) -> TaskOptions:
    """The arguments of a nested class or dict, which must all be in sight."""
    value, inner = owner.get(key), owner.inner(key, order=order)
    is_own = isinstance(value, Instance) and bool(
        value.of or len(value.arguments.positional) > len(order)
    )
    if inner.rest or is_own:
        raise _unread(key)
    return inner


def _member(options: TaskOptions, key: str, members: Collection[str], default: str) -> str:
    """Cosmos does not take the plain text "build" for TestBehavior.BUILD."""
    if key not in options:
        return default
    if options.get(key) is None and key in ("test_behavior", "source_rendering_behavior"):
        return "NONE"
    if options.member(key) not in members:
        raise _unread(key)
    return options.member(key)


def _switch(options: TaskOptions, key: str, default: bool) -> bool:
    truth = options.state.truth(options.get(key)) if key in options else default
    if not isinstance(truth, bool):
        raise _unread(key)
    return truth


def _is_text(value: Value) -> bool:
    return (
        isinstance(value, str)
        and not isinstance(value, GivenText)
        and bool(without_placeholders(value, ""))
    )


def _extra_flags(operator: TaskOptions) -> list[str]:
    """Those that the user spells out."""
    words = operator.words("dbt_cmd_global_flags") + operator.words("dbt_cmd_flags")
    return [word for word in words if word.strip()]


def _in_context(words: list[str], operator: TaskOptions, at: Location) -> Command:
    """Adds all that decides the graph: the project, its profile, vars and variables."""
    state = operator.state
    if operator.has("interceptors"):
        raise UnreadSetting("the `interceptors` may change what it runs")
    if operator.has("vars"):
        variables = state.data(operator.get("vars"))
        is_dict = isinstance(variables, Entries) and not variables.rest
        words += ["--vars", state.json(variables) if is_dict else operator.text("vars")]
    # A graph that depends on the flag is refused, so a value that is not known counts as on.
    may_refresh = operator.text("full_refresh") not in ("", "false", "False")
    if may_refresh and words[0] in ("build", "run", "seed", "clone"):
        words.append("--full-refresh")
    words += operator.flag("--project-dir", "project_dir")
    hosted_target = None
    if operator.has("profile_config"):
        profile = operator.inner("profile_config", order=_PROFILE_ORDER)
        target = state.reading.value_or_placeholder("target_name") if profile.rest else ""
        target = target or profile.text("target_name")
        words += ["--target", target]
        if profile.has("profiles_yml_filepath") and not profile.rest:
            file = profile.text("profiles_yml_filepath")
            words += ["--profile", profile.text("profile_name")]
            words += ["--profiles-dir", os.path.dirname(file) or file.removesuffix("profiles.yml")]
        else:
            hosted_target = target
    env: dict[str, str] = {}
    for key in _ENV_KEYS:
        table = variables_in(state, operator.get(key))
        if table.rest and table.rest is not ENVIRON:
            raise _unread(key)
        env |= {state.text(name): state.text(value) for name, value in table.slots.items()}
    return Command("dbt", tuple(words), at, env, is_job=True, hosted_target=hosted_target)


def _refuse_what_is_not_followed(render: TaskOptions) -> None:
    if render.has("node_converters"):
        raise UnreadSetting("the `node_converters` of RenderConfig decide what each task runs")
    for key in render.values:
        if key not in _RENDER_KEYS:
            raise UnreadSetting(f"it is not known what `{key}` of RenderConfig does")


def _load_modes(group: TaskOptions, project: TaskOptions, render: TaskOptions) -> tuple[str, ...]:
    mode = _member(render, "load_method", _LOAD_MODES, "AUTOMATIC")
    if mode in ("DBT_LS_FILE", "DBT_LS_CACHE"):
        raise UnreadSetting(f"with LoadMode.{mode}, Cosmos runs a stored list and selects nothing")
    if mode != "AUTOMATIC":
        return (mode,)
    without_manifest = "DBT_LS" if group.has("profile_config") else "CUSTOM"
    if not project.has("manifest_path"):
        return (without_manifest,)
    if without_placeholders(project.text("manifest_path"), ""):
        return ("DBT_MANIFEST",)
    return ("DBT_MANIFEST", without_manifest)  # the path may turn out to be None


def _task_arguments(
    group: TaskOptions, project: TaskOptions, execution: TaskOptions, render: TaskOptions
) -> TaskOptions:
    """What each task's operator is given, besides its node."""
    if group.rest:
        raise UnreadSetting("some arguments of this group could not be evaluated")
    task = _config(group, "operator_args")
    inherited = {key: group.values[key] for key in OF_OPERATORS if key in group}
    defaults = _config(group, "default_args").values | _config(task, "default_args").values
    own = {
        "env": task.get("env") if task.has("env") else project.get("env_vars"),
        "vars": task.get("vars") if task.has("vars") else project.get("dbt_vars"),
        "profile_config": group.get("profile_config"),
        "project_dir": None,
    }
    task.values = inherited | defaults | task.values | own
    for config in (render, execution, project):
        if config.has("dbt_project_path"):
            task.values["project_dir"] = config.get("dbt_project_path")
    for key in _config(execution, "setup_operator_args").values:
        if key in ("vars", "env", "indirect_selection", "interceptors") or "_flags" in key:
            raise UnreadSetting(f"`{key}` in `setup_operator_args` is not followed")
    return task


def _doubt_what_the_listing_lacks(
    task: TaskOptions, project: TaskOptions, render: TaskOptions
) -> None:
    """`dbt ls` and the tasks may get different values, and then the graph must not need them."""
    state = task.state
    listing_env = render if render.has("env_vars") else project
    for key, config, own_key in (("vars", project, "dbt_vars"), ("env", listing_env, "env_vars")):
        if task.get(key) is config.get(own_key):
            continue
        listed, run = _config(config, own_key).values, _config(task, key).values
        merged = Entries()
        for name in listed | run:
            is_shared = (
                name in listed and name in run and state.text(listed[name]) == state.text(run[name])
            )
            merged.slots[name] = run[name] if is_shared else placeholder(name)
        task.values[key] = merged


def _test_flags(execution: TaskOptions, task: TaskOptions, is_watcher: bool) -> list[str]:
    """Cosmos passes no flag for EAGER, so the project's own mode applies then."""
    mode = _member(execution, "test_indirect_selection", _INDIRECT_MODES, "EAGER").lower()
    if mode == "eager":
        mode = task.text("indirect_selection")
    elif is_watcher:
        message = "a watcher's build ignores `test_indirect_selection`"
        raise UnreadSetting(f"{message}. Set `indirect_selection` in `operator_args` instead")
    return ["--indirect-selection", mode] if mode else []
