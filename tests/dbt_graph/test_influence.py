"""Which of the values that Jinja reads can reach the graph, or a config."""

import pytest

from pytest_selectors.dbt.parse.influence.effects import MERGES_NAMES
from pytest_selectors.dbt.parse.influence.macros import MacroLibrary
from pytest_selectors.dbt.parse.influence.naming import NamingFlow
from pytest_selectors.dbt.parse.influence.project_jinja import ProjectJinja
from pytest_selectors.dbt.parse.influence.values import CLOCK, may_be
from pytest_selectors.errors import Location

MACROS = """
{% macro is_live() %}{{ return(target.schema == 'live') }}{% endmacro %}
{% macro pick(x) %}{{ ref('a' if x else 'b') }}{% endmacro %}
{% macro label(x) %}{{ x }} from {{ ref('a') }}{% endmacro %}
{% macro late() %}
  {% if not execute %}{{ return('') }}{% endif %}{% if target.schema %}{{ ref('a') }}{% endif %}
{% endmacro %}
{% macro early() %}{% if target.schema %}{{ return('') }}{% endif %}{{ ref('a') }}{% endmacro %}
{% macro default__tagged(s=target.schema) %}{{ config(tags=s) }}{% endmacro %}
{% macro duckdb__varies() %}{{ config(tags='a') }}{% endmacro %}
{% macro default__varies() %}{% endmacro %}
{% macro fill(items) %}{% do items.append(var('v')) %}{% endmacro %}
{% macro default__grow(items) %}{% do items.append(1) %}{% endmacro %}
{% macro default__show(items) %}{{ items }}{% endmacro %}
{% macro ping(n) %}{{ pong(n) }}{% endmacro %}
{% macro pong(n) %}{% if n %}{{ ping(n) }}{% else %}{{ ref('a') }}{% endif %}{% endmacro %}
{% macro read(getter) %}{{ return(getter('E')) }}{% endmacro %}
{% macro read_other(getter) %}{{ return(getter('OTHER')) }}{% endmacro %}
{% macro relay(target) %}{{ return(field(of=target)) }}{% endmacro %}
{% macro field(of) %}{{ return(of.name) }}{% endmacro %}
{% macro swap(of) %}{% set of = of if x else target %}{{ return(of.schema) }}{% endmacro %}
{% macro shadow(getter, env_var) %}{{ return(getter('E')) }}{% endmacro %}
{% macro setting(name) %}{{ return(var(name, 1)) }}{% endmacro %}
{% macro stamp() %}{{ return(run_started_at) }}{% endmacro %}
"""
UNSETTLED = ("target.schema", "env.E", "var.v")


def influence(template):
    project = ProjectJinja(MacroLibrary({"m.sql": MACROS}), frozenset({"own"}), {})
    return project.of_template(template, Location("a.sql", 1)).influence()


@pytest.mark.parametrize(
    ("adapters", "counts"), [([], True), (["duckdb"], True), (["trino"], False)]
)
def test_a_macro_for_an_adapter_counts_unless_that_is_not_installed(adapters, counts):
    project = ProjectJinja(MacroLibrary({"m.sql": MACROS}, adapters), frozenset(), {})
    effects = project.of_template("{{ adapter.dispatch('varies')() }}", Location("a.sql", 1))

    assert ("target.type" in effects.influence().graph) == counts


@pytest.mark.parametrize(("macro", "changes_it"), [("grow", True), ("show", False)])
def test_a_dispatched_macro_changes_a_var_only_if_it_says_so(macro, changes_it):
    found = influence(f"{{{{ adapter.dispatch('{macro}')(var('v')) }}}}")

    assert ("var.v" in found.feeds) == changes_it


def unsettled(reads):
    return {value for value in reads if may_be(value, UNSETTLED)}


@pytest.mark.parametrize(
    "template",
    [
        "{{ config(enabled=target.schema == 'live') }}",
        "{{ config({'tags': [target['schema']]}) }}",
        "{{ config(materialized='table' if this.schema == 'x' else 'view') }}",
        "{% set t = target %}{{ config(tags=t.schema) }}",
        "{% if target.get('schema') %}{{ ref('a') }}{% endif %}",
        "{% if a %}{% elif schema %}{% else %}{{ ref('a') }}{% endif %}",
        "{% set l = [] %}{% do l.append(var('v')) %}{% for x in l %}{{ ref(x) }}{% endfor %}",
        "{% set l = [] %}{{ fill(l) }}{{ config(tags=l) }}",
        "{% set x %}{{ env_var('E') }}{% endset %}{{ ref(x) }}",
        "{% set r = ref %}{{ r(var('v')) }}",
        "{{ ref(env_var('PRE' ~ 'FIX')) }}",
        "{{ config(enabled=is_live()) }}",
        "{{ config(enabled=own.is_live()) }}",
        "{{ pick(target.schema) }}",
        "{{ ping(target.schema) }}",
        "{{ early() }}",
        "{% if x %}{{ return(1) }}{% endif %}{{ ref(target.schema) }}",
        "{% for x in y %}{% do return(1) %}{% endfor %}{{ ref(target.schema) }}",
        "{{ x and return(1) }}{{ ref(target.schema) }}",
        "{{ config(tags=['a'] if 'prod' in this | string else []) }}",
        "{{ config(pre_hook=['{% if target.schema %}{{ ref(1) }}{% endif %}']) }}",
        "{{ adapter.dispatch('tagged')() }}",
        "{{ config(tags=read(env_var)) }}",
        "{{ config(tags=swap(target)) }}",
        "{% set l = [] %}{% set add = l.append %}{{ add(var('v')) }}{{ config(tags=l) }}",
        "{% macro m(x) %}{{ x.append(var('v')) }}{% endmacro %}"
        "{% set l = [] %}{{ m(l) }}{{ ref(l) }}",
        "{{ config(tags=shadow(env_var, 1)) }}",
        "{{ config(tags=setting('v')) }}",
        "{% set l = [{}] %}{% do (l | list)[0].update(a=var('v')) %}{{ ref(l[0].a) }}",
        "{% set l = [{}] %}{% do ([] + l)[0].update(a=var('v')) %}{{ ref(l[0].a) }}",
        "{{ config(tags=context['tar' ~ 'get'].schema) }}",
    ],
)
def test_these_shape_the_graph(template):
    assert unsettled(influence(template).graph)


@pytest.mark.parametrize(
    ("template", "configs"),
    [
        ("select '{{ target.schema }}' from {{ ref('a') }}", set()),
        ("{% if target.schema == 'x' %} limit 1 {% endif %} {{ ref('a') }}", set()),
        ("{{ config(enabled=target.name == 'prod', tags=var('other')) }}", set()),
        ("{{ label(target.schema) }} {{ pick(1) }} {{ late() }}", set()),
        ("{{ config(tags=[read_other(env_var), relay(target), setting('other')]) }}", set()),
        ("{% if adapter.get_relation(schema=this.schema) %}{{ ref('a') }}{% endif %}", set()),
        ("{% if is_incremental() and var('v') %}{{ ref('a') }}{% endif %}", set()),
        ("{{ config(schema=target.schema, meta={'a': var('v')}) }}", {"schema", "meta"}),
    ],
)
def test_these_do_not(template, configs):
    found = influence(template)

    assert not unsettled(found.graph)
    assert {key for key, reads in found.configs.items() if unsettled(reads)} == configs


@pytest.mark.parametrize(
    "template", ["{{ ref(adapter.type()) }}", "{{ adapter.dispatch('varies')() }}"]
)
def test_the_adapter_shapes_the_graph(template):
    assert "target.type" in influence(template).graph


@pytest.mark.parametrize(
    "template",
    [
        "{% if target.schema %}{{ exceptions.raise_compiler_error('no') }}{% endif %}",
        "{% do store_result('a', target.schema) %}",
        "{% do context.update({'a': target.schema}) %}",
    ],
)
def test_these_keep_contexts_from_sharing_a_parse(template):
    assert unsettled(influence(template).guards)


@pytest.mark.parametrize(
    ("body", "merges"),
    [
        ("{% if target.name %}{% set p = env_var('E') %}{% endif %}{{ p ~ custom | trim }}", False),
        ("{% if custom is none %}{{ target.name }}{% else %}{{ custom }}{% endif %}", False),
        ("{% if target.name %}{{ custom }}{% else %}dev{% endif %}", True),
        ("{% if target.name %}{{ return('dev') }}{% endif %}{{ custom }}", True),
        ("{% set s = custom %}{% if target.name %}{% set s = 'dev' %}{% endif %}{{ s }}", True),
        ("{{ env_var('E', custom) }}", True),
        ("{{ custom | replace(target.name, '') }}", True),
        ("{{ generate_schema_name_for_env(custom, none) }}", True),
        ("{{ swap(custom ~ target.name) }}", True),
    ],
)
def test_which_values_can_give_two_custom_schemas_one_name(body, merges):
    macros = MacroLibrary({"m.sql": f"{MACROS}{{% macro name(custom) %}}{body}{{% endmacro %}}"})
    effects = ProjectJinja(macros, frozenset(), {}, NamingFlow).of_macro("name")

    assert bool(effects.get(MERGES_NAMES)) == merges


def test_the_clock_counts_only_where_it_goes():
    assert not influence("select '{{ stamp() }}' from {{ ref('a') }}").in_nodes()
    assert influence("{{ config(enabled=stamp().year > 1) }}").graph[CLOCK].file == "m.sql"
