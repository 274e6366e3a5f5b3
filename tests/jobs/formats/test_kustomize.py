"""CronJobs as Kustomize overlays change them."""

import pytest

CONTAINER = "/spec/jobTemplate/spec/template/spec/containers/0"
HEAD = "apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: nightly}\n"
ON = "k8s/base/cron.yaml nightly @ 0 3 * * * (k8s/prod)"


def pod(container):
    return f"jobTemplate: {{spec: {{template: {{spec: {{containers: [{container}]}}}}}}}}"


@pytest.fixture
def overlay(files):
    container = "{name: main, image: x, command: [dbt], args: [run, -s, base]}"
    files.write("k8s/base/cron.yaml", f"{HEAD}spec: {{schedule: 0 3 * * *, {pod(container)}}}")
    files.write("k8s/base/kustomization.yaml", "resources: [cron.yaml]")

    def write(text, name="prod"):
        files.write(f"k8s/{name}/kustomization.yaml", f"resources: [../base]\n{text}\n")

    return write


@pytest.mark.parametrize(
    ("target", "operation", "expected"),
    [
        ("name: nightly", f"op: replace, path: {CONTAINER}/args/2, value: a", {ON: ["run -s a"]}),
        ("kind: CronJob", f"op: add, path: {CONTAINER}/args/-, value: a", {ON: ["run -s base a"]}),
        ("name: other", f"op: remove, path: {CONTAINER}/args", {ON: ["run -s base"]}),
        (
            "name: n.*",
            "op: add, path: /spec/suspend, value: true",
            {f"{ON} (off)": ["idle: run -s base"]},
        ),
        (
            "labelSelector: a=b",
            "op: add, path: /spec/suspend, value: true",
            {ON: ["unread: 3", "run -s base"]},
        ),
        (
            "name: nightly",
            "op: move, path: /spec/a, from: /spec/b",
            {ON: ["unread: 3", "run -s base"]},
        ),
    ],
)
def test_json_patches(files, overlay, target, operation, expected):
    overlay(f"patches:\n- target: {{{target}}}\n  patch: |\n    - {{{operation}}}")
    assert files.inventory() == expected


def test_each_overlay_has_its_own_schedule_and_variables(files, overlay):
    container = (
        "{name: main, args: [dbt, build], command: [env], env: [{name: DBT_TARGET, value: prod}]}"
    )
    files.write("k8s/prod/patch.yaml", f"{HEAD}spec: {{schedule: 0 * * * *, {pod(container)}}}")
    overlay("patches: [path: patch.yaml]")
    files.write("k8s/dev/gone.yaml", f"{HEAD}$patch: delete")
    overlay("patchesStrategicMerge: [gone.yaml]", "dev")
    assert files.inventory() == {"k8s/base/cron.yaml nightly @ 0 * * * * (k8s/prod)": ["build"]}
    command = files.command(file="k8s/base/cron.yaml")
    assert command.env == {"DBT_TARGET": "prod"}
    assert files.relative(command.at.file) == "k8s/prod/patch.yaml"


def test_replacements_are_unread(files, overlay):
    overlay("replacements: [path: swaps.yaml]")
    assert files.inventory() == {ON: ["unread: 2", "run -s base"]}


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("resources: [jobs/cron.yaml]", "run"),
        ("resources: [../base]", "run"),
        ("components: [../extra]", "run"),
        ("resources: []", "possible: run"),
    ],
)
def test_a_resource_that_no_overlay_takes(files, listed, expected):
    cron = f"{HEAD}spec: {{schedule: 0 3 * * *, {pod('{command: [dbt, run]}')}}}"
    for folder, kind in (("prod/jobs", None), ("base", "Kustomization"), ("extra", "Component")):
        if folder.removeprefix("prod/") in listed or listed.endswith("[]"):
            files.write(f"k8s/{folder}/cron.yaml", cron)
            if kind:
                text = f"kind: {kind}\nresources: [cron.yaml]"
                files.write(f"k8s/{folder}/kustomization.yaml", text)
    files.write("k8s/prod/kustomization.yaml", listed)
    assert {call for calls in files.inventory().values() for call in calls} == {expected}
