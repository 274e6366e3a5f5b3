"""Kestra flows."""

from textwrap import dedent

import pytest

from pytest_selectors.jobs.conditions import one_always_holds

CLI = "type: io.kestra.plugin.dbt.cli.DbtCLI"
CORE = "type: io.kestra.plugin.core"


def flow(files, text, name="flow"):
    """The text starts on line 3."""
    text = dedent(text).lstrip("\n").replace("CLI,", f"{CLI},").replace("CORE", CORE)
    files.write(f"flows/{name}.yml", f"id: {name}\nnamespace: n\n{text}")


def test_triggers_overlay_the_defaults(files):
    flow(
        files,
        """
        inputs: [{id: tag, defaults: finance}]
        variables: {select: "tag:{{ inputs.tag }}"}
        tasks:
          - {id: go, CLI, projectDir: dbt, commands: ["dbt run -s {{ render(vars.select) }}"]}
        triggers:
          - {id: morning, cron: 0 6 * * *, inputs: {tag: a}}
          - {id: paused, cron: 0 7 * * *, disabled: true, inputs: {tag: b}}
          - {id: hook, inputs: {tag: c}}
        """,
    )
    a, b, c = (f"run -s tag:{tag} --project-dir dbt" for tag in "abc")
    assert files.read() == [a, f"idle: {b}", f"possible: {c}"]
    assert files.read("go") == ["run -s tag:finance --project-dir dbt"]
    assert files.inventory() == {
        "flows/flow.yml morning @ 0 6 * * *": [a],
        "flows/flow.yml paused @ 0 7 * * * (off)": [f"idle: {b}"],
        "flows/flow.yml hook": [c],
    }


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("dbt run -s {{ inputs.tags | join(' ') }}", "run -s a b"),
        ("dbt run -s {{ inputs.full ? 'a' : 'b' }}", "run -s b"),
        ("dbt run {% if inputs.full %}-f{% else %}-x{% endif %}", "run -x"),
        ("dbt run -s {{ inputs.open ?? 'a' }}", "run -s <inputs.open>"),
        ("dbt run -s {{ vars.nested }}", "unread: 9"),
        ("{% for x in inputs.tags %}dbt run -s {{ x }};{% endfor %}", "unread: 9"),
    ],
)
def test_pebble(files, command, expected):
    flow(
        files,
        f"""
        inputs: [{{id: tags, defaults: [a, b]}}, {{id: full, defaults: false}}, {{id: open}}]
        variables: {{nested: "{{{{ inputs.open }}}}"}}
        tasks:
          - id: go
            {CLI}
            commands:
              - "{command}"
        """,
    )
    assert files.read() == [expected]


def test_control_flow(files):
    flow(
        files,
        """
        inputs: [{id: mode, defaults: a}, {id: open}]
        tasks:
          - id: either
            CORE.flow.If
            condition: "{{ inputs.open }}"
            then: [{id: a, CLI, commands: [dbt run -s then, dbt seed]}]
            else: [{id: b, CLI, commands: [dbt seed]}]
          - id: switch
            CORE.flow.Switch
            value: "{{ inputs.mode }}"
            cases: {a: [{id: c, CLI, commands: [dbt run -s case]}]}
            defaults: [{id: d, CLI, commands: [dbt run -s default]}]
          - id: each
            CORE.flow.ForEach
            values: [x, y]
            tasks: [{id: e, CLI, commands: ["dbt run -s {{ taskrun.value }}"]}]
          - {id: new, CORE.flow.MadeUp, tasks: [{id: f, CLI, commands: [dbt run -s new]}]}
          - {id: stop, CORE.execution.Exit, runIf: "{{ inputs.open }}"}
          - {id: last, CLI, commands: [dbt test]}
        errors: [{id: g, CLI, commands: [dbt run -s mend]}]
        """,
    )
    assert files.read() == [
        "possible: run -s then",
        "seed",
        "run -s case",
        "idle: run -s default",
        "run -s x",
        "run -s y",
        "possible: run -s new",
        "possible: test",
        "possible: run -s mend",
    ]
    assert files.read("last") == ["test"]


def test_defaults_are_merged_key_by_key(files):
    flow(
        files,
        """
        tasks: [{id: go, CLI, env: {A: own, B: own}, commands: [dbt run]}]
        pluginDefaults:
          - {type: io.kestra.plugin.dbt, values: {env: {A: weak, C: first}}}
          - {type: io.kestra.plugin.dbt, values: {env: {C: second}, commands: [dbt seed]}}
          - {type: io.kestra.plugin.dbt, forced: true, values: {env: {B: forced}}}
          - {type: io.kestra.plugin.other, values: {env: {D: other}}}
        """,
    )
    assert files.read() == ["seed", "run"]
    assert files.calls()[1].command.env == {"A": "own", "B": "forced", "C": "first"}


@pytest.mark.parametrize("key", ["profiles: %s", "inputFiles: {profiles.yml: %s}"])
def test_a_tasks_own_profile(files, key):
    flow(files, "tasks: [{id: go, CLI, commands: [dbt run], " + key % "'p: {target: prod}'" + "}]")
    assert files.command().profiles == "p: {target: prod}"


def test_input_files(files):
    flow(
        files,
        """
        tasks:
          - id: script
            type: io.kestra.plugin.scripts.shell.Commands
            inputFiles: {go.sh: dbt run -s a}
            commands: [bash go.sh]
          - id: code
            type: io.kestra.plugin.scripts.python.Commands
            inputFiles: {go.py: "os.system('dbt run')"}
            commands: [python go.py]
          - {id: other, CLI, inputFiles: {selectors.yml: "selectors: []"}, commands: [dbt test]}
        """,
    )
    assert files.read("script") == ["run -s a"]
    assert "unread: 10" in files.read("code")
    assert files.read("other") == ["unread: 12", "test"]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("cli.Build, select: [a, b], exclude: [c]", "build --select a b --exclude c"),
        ("cli.Freshness, target: prod", "source freshness --target prod"),
        ("cli.Run, selector: nightly", "unread: 3"),
        ("cloud.TriggerRun, jobId: 3", "unread: 3"),
        ("cloud.TriggerRun, stepsOverride: [dbt run]", "run"),
    ],
)
def test_typed_tasks(files, task, expected):
    flow(files, f"tasks: [{{id: go, type: io.kestra.plugin.dbt.{task}}}]")
    assert files.read() == [expected]


def test_pods_and_containers(files):
    flow(
        files,
        """
        tasks:
          - id: pod
            type: io.kestra.plugin.kubernetes.core.PodCreate
            spec:
              containers: [{name: a, image: b, command: [sh, -c], args: [dbt run -s a]}]
          - {id: box, type: io.kestra.plugin.docker.Run, containerImage: dbt, commands: [test]}
        """,
    )
    assert files.read() == ["run -s a", "test"]


def test_subflows(files):
    flow(files, 'tasks: [{id: go, CLI, commands: ["dbt run -s {{ inputs.tag }}"]}]', "inner")
    flow(
        files,
        """
        tasks:
          - {id: here, CORE.flow.Subflow, namespace: n, flowId: inner, inputs: {tag: a}}
          - {id: away, CORE.flow.Subflow, namespace: other, flowId: inner}
        """,
    )
    assert files.read() == ["run -s a", "unread: 5"]
    assert "flows/flow.yml" in files.inventory()


def test_the_choices_of_an_input_are_not_calls(files):
    flow(
        files,
        """
        inputs: [{id: line, defaults: dbt run, values: [dbt run, dbt test]}]
        tasks: [{id: a, CLI, commands: ["{{ inputs.line }}"]}]
        """,
    )
    assert files.read() == ["run"]


def test_an_input_file_that_python_runs_is_unread(files):
    flow(
        files,
        """
        tasks:
          - type: io.kestra.plugin.scripts.python.Script
            inputFiles: {go.sh: dbt run}
            script: subprocess.run(["bash", "go.sh"])
        """,
    )
    assert files.read() == ["unread: 5"]


def test_the_cases_of_a_switch_cover_every_run_only_with_defaults(files):
    switch = """
        tasks:
          - id: pick
            CORE.flow.Switch
            value: "{{ inputs.mode }}"
            cases:
              one: [{id: a, CLI, commands: [dbt run -s a]}]
              two: [{id: b, CLI, commands: [dbt run -s b]}]
        """
    flow(files, switch)
    assert not one_always_holds([call.conditions for call in files.calls()])
    flow(files, switch + "    defaults: [{id: c, CLI, commands: [dbt run -s c]}]")
    assert one_always_holds([call.conditions for call in files.calls()])
