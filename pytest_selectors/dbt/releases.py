"""Everything about selection that differs between dbt releases."""

from __future__ import annotations

import copy
import re
from typing import overload

from pytest_selectors.errors import ProjectError

# For each minor, the newest patch that the engine was compared with, and the digest of that
# patch's selection sources (see installation.py).
TESTED = {
    (1, 7): (20, "cb0d31f08b694012"),
    (1, 8): (10, "7d457458b91293ce"),
    (1, 9): (11, "96776dd2af079472"),
    (1, 10): (23, "c81a42a62f485cee"),
    (1, 11): (17, "497a94e82e19c224"),
    (1, 12): (8, "9283bcc556a3fb80"),
}


def _number(version: str) -> tuple[int, int, int]:
    found = re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", version)
    if not found:
        raise ProjectError(f"{version!r} is not a dbt version")
    return int(found[1]), int(found[2]), int(found[3] or 0)


class Since:
    """A flag that is true from a release on. A change made on several branches names each patch.

    `rule` completes "from 1.8, ...". It is given where the flag can move a node in or out of a
    selection, so that a comparison of two releases can name the cause.
    """

    def __init__(self, *versions: str, rule: str = "", in_alphas: bool = True) -> None:
        self.rule = rule
        self._versions = versions
        self._in_alphas = in_alphas

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, release: None, owner: type) -> Since: ...

    @overload
    def __get__(self, release: Release, owner: type) -> bool: ...

    def __get__(self, release: Release | None, owner: type) -> Since | bool:
        if release is None:
            return self
        holds = release.number >= _number(self.first_for(release))
        if release.is_2_alpha and not self._in_alphas:
            holds = False
        vars(release)[self.name] = holds  # where later reads find it
        return holds

    def first_for(self, release: Release) -> str:
        """The version that made the change on this release's branch."""
        for version in self._versions:
            if _number(version)[:2] == release.number[:2]:
                return version
        return self._versions[-1]


class Release:
    """One version of dbt, and a named flag for each way in which versions differ."""

    lists_saved_queries = Since("1.7.10", rule="`ls` lists saved queries")
    project_flags = Since("1.7.14", rule="`flags` in dbt_project.yml can set indirect selection")

    unit_tests = Since("1.8")
    package_this = Since("1.8", rule="package:this means the project's own package")
    group_wildcards = Since("1.8", rule="group: takes wildcards")
    data_means_every_data_test = Since("1.8", rule="test_type:data takes generic tests too")
    yaml_follows_indirect_flag = Since(
        "1.8", rule="a selector's terms follow the command's indirect selection"
    )
    exclusion_is_eager = Since(
        "1.8", rule="tests that wait for a parent are not reconsidered after --exclude"
    )
    builds_saved_queries = Since("1.8", rule="`build` takes saved queries")
    excludes_resource_types = Since("1.8")
    default_types_on_any_verb = Since("1.8", rule="`--resource-type default` works beyond `ls`")
    context_variables = Since("1.8", rule="dbt reads DBT_RESOURCE_TYPES, DBT_TARGET and the like")
    global_selection_flags = Since("1.8")  # --indirect-selection on any verb
    compares_semantic_models = Since("1.8", rule="state: compares semantic models")

    empty_mode_keeps_operators = Since(
        "1.9", rule="+ and @ still apply when indirect selection is empty"
    )
    traverses_empty_models = Since("1.9", rule="selection passes through an empty model")
    test_type_excludes_unit_tests = Since("1.9", rule="`--resource-type test` omits unit tests")
    test_takes_resource_types = Since("1.9", rule="`test` follows DBT_RESOURCE_TYPES")
    disables_unit_tests = Since("1.9")
    searches_saved_queries = Since(
        "1.9", rule="tag:, path:, package: and the like match saved queries"
    )
    unrendered_sources = Since("1.9", rule="state: can compare a source's schema as written")

    builds_exposures = Since("1.10", rule="`build` takes exposures")

    functions = Since("1.11")
    engine_variables = Since("1.11.8", rule="dbt reads variables named DBT_ENGINE_*")
    compares_function_signatures = Since("1.11.9", rule="state: compares a function's signature")
    leaf_wildcards = Since(
        "1.11.16", "1.12.6", rule="a wildcard without a dot also matches a node's own name"
    )

    selector_method = Since("1.12")
    keys_beside_selector = Since(
        "1.12",
        rule="the keys beside `method: selector` apply, though not in dbt 2's alphas",
        in_alphas=False,
    )
    env_and_vars_files = Since("1.12")
    unrendered_by_default = Since("1.12", rule="state: compares a source's schema as written")
    compares_test_sql_header = Since("1.12", rule="state: compares a test's sql_header")

    # How dbt 2 is started, and what its parse reads and writes.
    renders_with_project_vars = Since("2.0", rule="var() in selectors.yml sees the project's vars")
    dotenv_in_project_only = Since("2.0")  # .env is not looked for in the folders above
    installs_local_packages = Since("2.0")  # a parse does so, with no `dbt deps`
    reads_spec_files = Since("2.0")  # a spec in one of its folders is parsed as its own YAML
    writes_into_project = Since("2.0")  # the package lock, and files beside profiles.yml
    general_flags_after_verb = Since("2.0")  # with other names for logging and colours
    has_every_adapter = Since("2.0")
    profiles_beside_project = Since("2.0")  # looked for in the project, wherever dbt runs
    packages_path_variable = Since("2.0")  # DBT_PACKAGES_INSTALL_PATH
    follows_linked_folders = Since("2.0")  # inside its model paths and the like
    reads_checks = Since("2.0")  # from checks/
    omits_variables_read = Since("2.0")  # a parse leaves no record of its env_var() calls
    parses_whole_by_default = Since("2.0")  # so --no-partial-parse is not passed
    lists_one_selection_a_process = Since("2.0")  # its dbtRunner takes no manifest
    partial_parse_forgets_selectors = Since("2.0")  # `ls --selector` then lists everything

    # dbt 2 gives its own verdicts. The engine follows these only to find terms and to explain.
    builds_unit_tests_alone = Since("2.0", rule="`build` runs a unit test without its model")
    builds_only_what_runs = Since("2.0", rule="`build` leaves out exposures and saved queries")
    lists_every_kind = Since("2.0", rule="`ls` lists analyses unasked")
    never_lists_empty_models = Since("2.0", rule="`ls` leaves out empty models")
    models_flag_is_select = Since("2.0", rule="`ls -m` takes more than models")
    drops_empty_pieces = Since("2.0", rule="a comma with nothing beside it is ignored")
    commas_in_definitions = Since("2.0", rule="a comma intersects in selectors.yml too")
    item_keeps_own_exclude = Since("2.0", rule="an item's `exclude` applies to that item alone")
    depth_stands_alone = Since("2.0", rule="a depth needs no direction, and 0 means none")
    reads_quoted_false = Since("2.0", rule='a quoted "false" in selectors.yml is false')
    indirect_beside_selector = Since("2.0")  # `indirect_selection` beside `method: selector`
    indirect_flag_overrides_yaml = Since(
        "2.0", rule="--indirect-selection overrides the modes in selectors.yml"
    )
    flags_apply_beside_selector = Since("2.0", rule="--exclude applies beside --selector")
    attaches_tests_term_by_term = Since(
        "2.0", rule="a cautious or buildable test needs all its parents from one term"
    )
    exclusion_takes_child_tests = Since(
        "2.0", rule="--exclude also removes every test that has an excluded parent"
    )
    plus_overrides_at_sign = Since("2.0", rule="@ is ignored beside a leading +")
    names_match_ids = Since("2.0", rule="a name or wildcard also matches a node's unique id")
    dotless_wildcards_skip_folders = Since(
        "2.0", rule="a wildcard without a dot matches names, and no longer folders"
    )
    paths_as_recorded = Since(
        "2.0", rule="a wildcard in path: matches files and not folders, and its * crosses /"
    )
    paths_omit_packages = Since(
        "2.0", rule="path: no longer reaches a package's folder of that name"
    )
    generic_tests_have_no_file = Since(
        "2.0", rule="file: omits the tests that a YAML file declares"
    )
    whole_test_types = Since("2.0", rule="test_type: takes whole words only")
    config_wildcards = Since("2.0", rule="config values are matched as text, with wildcards")
    configs_of_every_kind = Since("2.0", rule="config. matches every resource type")
    literal_groups = Since("2.0", rule="group: takes no wildcards")
    singular_test_names = Since("2.0", rule="test_name: also matches a singular test's name")
    version_by_file_name = Since("2.0", rule="version:none looks at the file's name")
    fresher_needs_old_result = Since(
        "2.0", rule="source_status:fresher omits a source that the old results lack"
    )
    more_methods = Since("2.0")  # function:, column: and resource_type:relation
    methods_ignore_case = Since("2.0")
    one_value_after_equals = Since("2.0")  # `--select=a b` is refused
    only_plain_types = Since("2.0")  # `--resource-type all` and `default` are refused
    compile_takes_types_not_clone = Since("2.0")  # --resource-type
    new_flags = Since("2.0")  # see model/dbt_flags.py
    exports_saved_queries = Since("2.0")  # `build --export-saved-queries` takes them
    freshness_verb = Since("2.0", in_alphas=False)
    checks = Since("2.0", in_alphas=False)  # the resource type

    def __init__(self, version: str) -> None:
        self.version = version
        self.number = _number(version)
        if self.number < (1, 7, 0):
            raise ProjectError(f"dbt {version} is too old: pytest-selectors needs 1.7 or later")

    @property
    def is_known(self) -> bool:
        """Whether this table describes all of the release's minor."""
        return self.number[:2] in TESTED

    @property
    def is_2_alpha(self) -> bool:
        return self.version.startswith(("2.0.0-alpha", "2.0.0a"))

    def is_tested(self, sources: str | None) -> bool:
        """Whether the engine may answer. `sources` is the installation's digest, if known."""
        if not self.is_known or not re.fullmatch(r"[\d.]+", self.version):
            return False
        patch, tested_sources = TESTED[self.number[:2]]
        if self.number[2] < patch:
            return True
        if sources:
            return sources == tested_sources
        return self.number[2] == patch

    def flipped(self, flag: str) -> Release:
        """This release, but for one flag."""
        other = copy.copy(self)
        setattr(other, flag, not getattr(self, flag))
        return other

    def flags(self) -> dict[str, bool]:
        return {flag.name: getattr(self, flag.name) for flag in FLAGS}


FLAGS = [flag for flag in vars(Release).values() if isinstance(flag, Since)]
