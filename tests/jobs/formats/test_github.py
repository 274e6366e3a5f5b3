"""GitHub Actions workflows."""

from textwrap import dedent, indent

import pytest

from pytest_selectors.errors import SelectorsError
from pytest_selectors.jobs.conditions import in_words, one_always_holds
from pytest_selectors.jobs.discover import find_jobs
from pytest_selectors.model.placeholder import readable

FILE = ".github/workflows/ci.yml"
EVENTS = """{schedule: [{cron: 0 6 * * *}], workflow_dispatch: {inputs: {tag: {default: daily}}}}"""


def workflow(files, jobs, on="push"):
    files.write(FILE, f"on: {on}\njobs:\n" + indent(dedent(jobs).strip("\n"), "  ") + "\n")


def steps(files, text, on="push"):
    """The first step is on line 5."""
    workflow(files, "go:\n  steps:\n" + indent(dedent(text).strip("\n"), "    "), on)


def test_variables_folders_and_lines(files):
    files.write(
        FILE,
        """
        on: push
        env: {TAG: top, DBT_TARGET: prod}
        defaults: {run: {working-directory: dbt}}
        jobs:
          go:
            env: {TAG: job}
            steps:
              - run: |
                  dbt deps
                  dbt run \\
                    -s tag:$TAG
                  dbt test -s ${{ env.TAG }} --threads ${{ secrets.N }}
              - run: >
                  dbt seed
                  -s a;

                  dbt snapshot
        """,
    )
    assert files.read() == [
        "run -s tag:job",
        "test -s job --threads <secrets.N>",
        "seed -s a",
        "snapshot",
    ]
    calls = files.calls()
    assert [call.at.line for call in calls] == [10, 12, 14, 17]
    assert calls[0].command.folder == files.root / "dbt"
    assert calls[0].command.env["DBT_TARGET"] == "prod"


@pytest.mark.parametrize(
    ("expression", "values", "expected"),
    [
        ("inputs.tag || 'daily'", {}, "daily"),
        ("github.event.inputs.tag", {"tag": "x"}, "x"),
        ("inputs.tag || 'b'", {"github.event_name": "schedule"}, "b"),
        ("github.event_name == 'push' && 'a' || 'b'", {}, "b"),
        ("format('tag:{0}', inputs['tag'] || 'daily')", {}, "tag:daily"),
        ("join(fromJSON('[\"a\", \"b\"]'), ',')", {}, "a,b"),
        ('fromJSON(\'{"k": "v"}\').k', {}, "v"),
        ("vars.TAG || 'a'", {}, "<vars.TAG>"),
        ("madeUp(1)", {}, "<madeUp(1)>"),
        ("madeUp(1)", {"madeUp(1)": "z"}, "z"),
    ],
)
def test_expressions(files, expression, values, expected):
    steps(files, "- run: |\n    dbt run -s ${{ " + expression + " }}", EVENTS)
    assert files.read(values=values) == [f"run -s {expected}"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("always()", "run"),
        ("${{ !cancelled() }}", "run"),
        ("success() || failure()", "run"),
        ("github.event_name != 'push'", "run"),
        ("failure()", "possible: run"),
        ("cancelled()", "possible: run"),
        ("github.event_name == 'workflow_dispatch'", "possible: run"),
        ("github.run_number > 3", "possible: run"),
        ("github.event_name == 'push'", "idle: run"),
        ("false", "idle: run"),
    ],
)
def test_a_steps_condition(files, condition, expected):
    steps(files, f"- run: dbt run\n  if: {condition}", EVENTS)
    assert files.read("go") == [expected]


def test_a_condition_is_named_without_its_values(files):
    steps(files, "- {run: dbt run, if: vars.KEY == 'hunter.two'}")
    assert in_words(files.calls()[0].conditions) == "`vars.KEY == ...` is true"


def test_a_named_job_is_taken_to_run(files):
    workflow(
        files,
        """
        main: {if: github.ref == 'x', steps: [{run: dbt run}]}
        after: {needs: main, steps: [{run: dbt test}]}
        paused: {if: false, steps: [{run: dbt seed}]}
        skipped: {needs: paused, steps: [{run: dbt snapshot}]}
        anyway: {needs: paused, if: always(), steps: [{run: dbt clone}]}
        """,
    )
    assert files.read("main") + files.read("after") == ["run", "test"]
    assert files.read("skipped") == ["idle: snapshot"]
    assert files.read() == [
        "possible: run",
        "possible: test",
        "idle: seed",
        "idle: snapshot",
        "clone",
    ]
    with pytest.raises(SelectorsError, match="Did you mean main"):
        files.read("mian")


def test_each_cron_runs_its_own_jobs_with_empty_inputs(files):
    workflow(
        files,
        """
        nightly:
          if: github.event.schedule == '0 2 * * *'
          steps: [{run: "dbt run -s ${{ inputs.tag || 'night' }}"}]
        both: {steps: [{run: dbt test}]}
        by_hand: {if: github.event_name == 'workflow_dispatch', steps: [{run: dbt seed}]}
        paused: {if: false, steps: [{run: dbt clone}]}
        """,
        on="{schedule: [{cron: 0 2 * * *}, {cron: 5 * * * *}], workflow_dispatch: }",
    )
    assert files.inventory() == {
        f"{FILE} nightly @ 0 2 * * *": ["run -s night"],
        f"{FILE} both @ 0 2 * * *, 5 * * * *": ["test"],
        f"{FILE} by_hand": ["seed"],
        f"{FILE} paused @ 0 2 * * *, 5 * * * * (off)": ["idle: clone"],
    }


def test_matrix(files):
    workflow(
        files,
        """
        go:
          strategy:
            matrix:
              team: [a, b, c]
              exclude: [{team: c}]
              include: [{team: a, more: x}, {team: d}]
          steps: [{run: "dbt run -s ${{ matrix.team }} ${{ matrix.more }}"}]
        open:
          strategy: {matrix: "${{ fromJSON(vars.ROWS) }}"}
          steps: [{run: "dbt run -s ${{ matrix.team }}"}]
        large:
          strategy: {matrix: {a: &n [1, 2, 3, 4, 5, 6, 7], b: *n, c: *n}}
        """,
    )
    assert files.read("go") == ["run -s a x", "run -s b", "run -s d"]
    assert files.read("open") == ["run -s <vars.ROWS>"]
    with pytest.raises(SelectorsError, match="limit of 256 combinations"):
        files.read("large")


def test_what_steps_write_reaches_later_ones(files):
    steps(
        files,
        """
        - {id: pick, run: 'echo "tag=a" >> $GITHUB_OUTPUT; echo "TAG=b" >> $GITHUB_ENV'}
        - run: dbt run -s ${{ steps.pick.outputs.tag }} $TAG ${{ steps.pick.outputs.other }}
        - {id: maybe, if: vars.X, run: 'echo "tag=c" >> $GITHUB_OUTPUT; echo TAG=d >> $GITHUB_ENV'}
        - run: dbt test -s ${{ steps.maybe.outputs.tag }} $TAG
        - {uses: actions/github-script@v7, with: {script: "core.exportVariable('DBT_TARGET', x)"}}
        - run: dbt seed
        """,
    )
    assert files.read()[:2] == [
        "run -s a b <steps.pick.outputs.other>",
        "test -s <steps.maybe.outputs.tag> <TAG>",
    ]
    assert readable(files.calls()[2].command.env["DBT_TARGET"]) == "<DBT_TARGET>"


def test_a_jobs_outputs_reach_those_that_need_it(files):
    workflow(
        files,
        """
        plan:
          outputs: {tags: "${{ steps.s.outputs.tags }}"}
          steps:
            - id: s
              run: dbt seed; echo 'tags=["a","b"]' >> "$GITHUB_OUTPUT"
        go:
          needs: plan
          strategy: {matrix: {tag: "${{ fromJSON(needs.plan.outputs.tags) }}"}}
          steps: [{run: "dbt run -s ${{ matrix.tag }}"}]
        """,
    )
    assert files.read("go") == ["run -s a", "run -s b"]


def test_parallel_groups_and_containers(files):
    steps(
        files,
        """
        - parallel:
            - run: dbt run -s a
            - run: dbt run -s b
        - uses: docker://ghcr.io/dbt-labs/dbt-postgres:1.9
          with: {args: 'build -s "c d"'}
        - uses: docker://python:3
          with: {entrypoint: /bin/sh, args: '-c "dbt test -s e"'}
        - uses: docker://acme/dbt-runner
        - uses: docker://alpine
          with: {args: echo hello}
        """,
    )
    assert files.read() == ["run -s a", "run -s b", "build -s c d", "test -s e", "unread: 12"]


def test_local_actions_and_workflows(files):
    files.write(
        ".github/actions/go/action.yml",
        """
        inputs: {tag: {default: x}, command: {default: dbt seed}}
        runs:
          using: composite
          steps:
            - {run: "dbt test -s ${{ inputs.tag }}", shell: bash}
            - {run: "${{ inputs.command }}", shell: bash}
        """,
    )
    files.write(
        ".github/workflows/shared.yml",
        """
        on: {workflow_call: {inputs: {command: {}, full: {type: boolean, default: false}}}}
        jobs:
          go:
            steps:
              - run: ${{ inputs.command }} ${{ inputs.full && '-f' || '' }}
        """,
    )
    workflow(
        files,
        """
        acts: {steps: [{uses: ./.github/actions/go, with: {tag: y}}]}
        calls: {uses: ./.github/workflows/shared.yml, with: {command: dbt run -s z, full: true}}
        """,
    )
    assert files.inventory() == {
        f"{FILE} acts": ["test -s y", "seed"],
        f"{FILE} calls": ["run -s z -f"],
    }


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("{}", ["unread: 3"]),
        ("{select: 'tag:pii'}", ["unread: 3"]),
        ("{command: dbt run -s a, python: '3.12'}", ["run -s a"]),
        ("{command: dbt run -s a, target: prod}", ["unread: 3"]),
    ],
)
def test_a_remote_workflow_is_unread_unless_it_is_given_the_command(files, given, expected):
    workflow(files, f"go: {{uses: a/b/.github/workflows/c.yml@v1, with: {given}}}")
    assert files.read() == expected


def test_a_remote_workflow_of_this_repository_is_read(files):
    files.write(".git/config", '[remote "origin"]\n\turl = git@example.com:a/b.git\n')
    files.write(".github/workflows/c.yml", "on: workflow_call\njobs: {c: {steps: [run: dbt run]}}")
    workflow(files, "go: {uses: a/b/.github/workflows/c.yml@main}")
    assert files.read() == ["run"]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("{uses: mwhitaker/dbt-action@master, with: {dbt_command: dbt run}}", ["run"]),
        ("{uses: nick-fields/retry@v3, with: {command: dbt run}}", ["run"]),
        ("{uses: fal-ai/dbt-cloud-action@main, with: {dbt_cloud_job_id: 3}}", ["unread: 5"]),
        ("{uses: appleboy/ssh-action@v1, with: {script: dbt run}}", ["unread: 5"]),
        ("{uses: actions/github-script@v7, with: {script: \"exec('dbt run')\"}}", ["unread: 5"]),
        ("{uses: actions/github-script@v7, with: {script: \"tell('dbt run -s a')\"}}", []),
        ("{uses: acme/dbt-action@v4, with: {command: dbt run -s a}}", ["run -s a"]),
        ("{uses: acme/dbt-action@v4, with: {command: dbt debug}}", []),
        ("{uses: acme/dbt-action@v4, with: {command: dbt run, profile: b}}", ["unread: 5"]),
        ("{uses: ./missing}", ["unread: 5"]),
        ("{shell: python, run: \"os.system('dbt run')\"}", ["unread: 5"]),
        ("{shell: pwsh, run: dbt run -s a}", ["run -s a"]),
        ("{shell: pwsh, run: 'dbt run -s $env:X'}", ["unread: 5"]),
    ],
)
def test_actions_and_other_shells(files, step, expected):
    steps(files, f"- {step}")
    assert files.read() == expected


def test_checkouts(files):
    steps(
        files,
        """
        - {uses: actions/checkout@v4, with: {path: repo}}
        - {run: dbt run, working-directory: repo/dbt}
        - {uses: actions/checkout@v4, with: {repository: acme/other}}
        - run: dbt test
        """,
    )
    own, other = files.calls()
    assert own.command.folder == files.root / "dbt"
    assert "another repository" in other.cause


def test_an_action_that_loads_variables_asks_for_them(files):
    steps(files, "- uses: acme/dotenv@v2\n- run: dbt run")
    assert files.calls()[0].needs == ("acme/dotenv",)
    assert files.command(values={"acme/dotenv": "DBT_TARGET=prod"}).env["DBT_TARGET"] == "prod"


def test_each_way_of_starting_has_its_own_command(files):
    steps(files, "- run: dbt run -s ${{ inputs.tag || 'night' }}\n- run: dbt test", EVENTS)
    assert files.read() == ["possible: run -s night", "test", "possible: run -s daily"]


@pytest.mark.parametrize(
    ("on", "expected"),
    [
        ("{schedule: [cron: 0 2 * * *]}", ["run -t prod"]),
        ("{push: {branches: [main]}, workflow_dispatch: }", ["run -t prod"]),
        ("pull_request", ["run -t ci"]),
    ],
)
def test_the_runners_variables_follow_the_event(files, on, expected):
    workflow(
        files,
        """
        go:
          runs-on: ubuntu-latest
          steps:
            - run: |
                if [ -n "$GITHUB_HEAD_REF" ]; then
                  echo "WHERE=ci" >> "$GITHUB_ENV"
                fi
            - run: dbt run -t ${WHERE:-prod}
        """,
        on,
    )
    assert list(files.inventory().values()) == [expected]


@pytest.mark.parametrize(
    ("job", "step", "expected"),
    [
        ("runs-on: ubuntu-24.04", "uses: actions/setup-python@v5", True),
        ("runs-on: ubuntu-latest", "uses: acme/load-secrets@v1", False),
        ("runs-on: ubuntu-latest, container: acme/image", "run: echo", False),
        ("runs-on: [self-hosted, ubuntu-latest]", "run: echo", False),
    ],
)
def test_the_host_is_known_only_where_the_files_show_it_all(files, job, step, expected):
    workflow(files, f"go: {{{job}, steps: [{step}, run: dbt run]}}")
    assert files.command().knows_host is expected


@pytest.mark.parametrize(
    ("tested", "expected"), [("steps.s.outputs.hit", True), ("env.HIT", False)]
)
def test_opposite_conditions_cover_every_run_unless_the_value_can_change(files, tested, expected):
    steps(
        files,
        f"""
        - {{id: s, uses: actions/cache@v4}}
        - {{if: {tested} == 'true', run: dbt run -s a}}
        - {{if: "success() && {tested} != 'true'", run: dbt run -s b}}
        """,
    )
    assert one_always_holds([call.conditions for call in files.calls()]) is expected


def test_the_step_that_makes_a_value_is_behind_it(files):
    files.write("pick.sh", 'echo "tag=$(choose)" >> "$GITHUB_OUTPUT"\n')
    steps(files, "- {id: pick, run: bash pick.sh}\n- run: dbt run -s ${{ steps.pick.outputs.tag }}")
    behind = files.jobs()["go"].behind["steps.pick.outputs.tag"]
    assert {(files.relative(at.file), at.line) for at in behind} == {(FILE, 5), ("pick.sh", 0)}


def test_the_variables_of_an_unread_step_are_behind_it(files):
    workflow(files, "go:\n  env:\n    TAG: a\n  steps:\n    - run: ssh host dbt run -s $TAG")
    assert [at.line for at in files.calls()[0].behind] == [5, 7]


def test_an_action_that_loads_secrets_may_set_the_target(files):
    steps(files, "- {uses: acme/load-secrets@v2, env: {DBT_TARGET: 'op://a'}}\n- run: dbt run")
    assert readable(files.command().env["DBT_TARGET"]) == "<DBT_TARGET>"


@pytest.mark.parametrize("key", ["inputs.tag", "tag"])
def test_one_value_does_not_answer_for_the_inputs_of_two_workflows(files, key):
    for name in "ab":
        job = f"{name}:\n    steps:\n      - run: dbt run -s ${{{{ inputs.tag }}}}"
        on = "on: {workflow_dispatch: {inputs: {tag: {}}}}"
        files.write(f".github/workflows/{name}.yml", f"{on}\njobs:\n  {job}")
    jobs = find_jobs(files.root, {key: "x"})
    labels = [job.calls[0].label for job in jobs]
    assert labels == ["dbt run -s <a:inputs.tag>", "dbt run -s <b:inputs.tag>"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [("{tag: a}", "run"), ("{tag: a, old: b}", "possible: run"), ("{}", "possible: run")],
)
def test_a_called_workflow_refuses_wrong_inputs(files, given, expected):
    on = "on: {workflow_call: {inputs: {tag: {required: true}}}}"
    files.write(".github/workflows/c.yml", on + "\njobs: {c: {steps: [run: dbt run]}}")
    workflow(files, f"go: {{uses: ./.github/workflows/c.yml, with: {given}}}")
    assert files.read() == [expected]


def test_an_own_workflow_at_a_tag_is_listed_as_unread(files):
    files.write(".github/workflows/c.yml", "on: workflow_call\njobs: {c: {steps: [run: dbt run]}}")
    workflow(files, "go: {uses: a/b/.github/workflows/c.yml@v1}")
    assert files.inventory()[f"{FILE} go"] == ["unread: 3"]


def test_a_containers_options_may_set_the_target(files):
    workflow(files, "go: {container: {options: -e DBT_TARGET=ci}, steps: [run: dbt run]}")
    assert readable(files.command().env["DBT_TARGET"]) == "<DBT_TARGET>"


def test_a_local_action_that_runs_an_image(files):
    files.write("go/action.yml", "runs: {using: docker, image: Dockerfile, args: [run]}")
    files.write("go/Dockerfile", "FROM acme/dbt\n")
    steps(files, "- uses: ./go")
    assert files.read() == ["unread: 1"]
