"""Files and steps outside a job's own text that change what it runs."""

import pytest

from tests.jobs.formats.test_kustomize import CONTAINER, HEAD, pod

BASE = "services:\n  app: {image: x, command: dbt run -s a, environment: {DBT_TARGET: prod}}"


@pytest.mark.parametrize(
    ("name", "service", "is_unread"),
    [
        ("compose.override.yml", "app: {command: dbt run -s b}", True),
        ("deploy/prod.yml", "app: {environment: {DBT_TARGET: dev}}", True),
        ("compose.prod.yml", "app: {image: y, entrypoint: echo}", True),
        ("compose.override.yml", "app: {ports: [80], command: dbt run -s a}", False),
        ("compose.override.yml", "db: {command: postgres}", False),
        ("demo/compose.yml", "app: {image: y, command: serve}", False),
    ],
)
def test_a_service_that_another_compose_file_changes(files, name, service, is_unread):
    files.write(name, f"services: {{{service}}}")
    files.write("compose.yml", BASE)
    assert files.read("app") == ["run -s a"] + ["unread: 2"] * is_unread


@pytest.mark.parametrize(
    ("name", "service", "before", "expected"),
    [
        ("compose.override.yaml", "command: dbt run -s b", "", ["run -s b"]),
        ("b.yml", "command: dbt run -s b", "COMPOSE_FILE=compose.yml:b.yml", ["run -s b"]),
        ("compose.override.yml", "environment: !reset {}", "", ["unread: 1"]),
        ("compose.override.yml", "env_file: a.env", "", ["unread: 1"]),
        ("b.yml", "command: ls", "cp b.yml compose.override.yml;", ["unread: 1"]),
    ],
)
def test_the_files_that_compose_takes_by_itself(files, name, service, before, expected):
    files.write(name, f"services: {{app: {{{service}}}}}")
    files.write("compose.yml", BASE)
    files.write("job.sh", f"{before} docker compose run app\n")
    assert files.read() == expected


def test_an_override_that_gives_dbt_its_verb(files):
    files.write("compose.override.yml", "services: {app: {command: [run]}}")
    files.write("compose.yml", "services: {app: {image: x, entrypoint: [dbt]}}")
    assert "compose.override.yml may change" in files.calls()[-1].cause


FLUX = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {%s, %s}"
ARGO = (
    "apiVersion: argoproj.io/v1alpha1\nkind: Application\nspec: {sources: [{%s, kustomize: {%s}}]}"
)


def patch(target, path=f"{CONTAINER}/args/2", value="b"):
    return (
        f"patches: [{{target: {{{target}}}, patch: '[{{op: add, path: {path}, value: {value}}}]'}}]"
    )


@pytest.mark.parametrize("deployer", [FLUX, ARGO], ids=["flux", "argo"])
@pytest.mark.parametrize(
    ("path", "settings", "is_unread"),
    [
        ("./k8s/prod", patch("kind: CronJob"), True),
        ("k8s/base", patch("name: nightly"), True),
        ("'k8s/{{ name }}'", patch("name: nightly"), True),
        ("k8s/prod", "components: [../extra]", True),
        ("k8s/prod", patch("kind: Deployment"), False),
        ("k8s/prod", "postBuild: {substituteFrom: [kind: ConfigMap]}", False),
        ("clusters", patch("kind: CronJob"), False),
    ],
)
def test_patches_of_flux_and_argo_cd(files, deployer, path, settings, is_unread):
    files.write("clusters/apps.yaml", deployer % (f"path: {path}", settings))
    files.write("k8s/prod/kustomization.yaml", "resources: [../base]")
    files.write("k8s/base/kustomization.yaml", "resources: [cron.yaml]")
    container = "{name: main, image: x, command: [dbt], args: [run, -s, a]}"
    files.write("k8s/base/cron.yaml", f"{HEAD}spec: {{schedule: 0 3 * * *, {pod(container)}}}")
    assert files.read() == ["unread: 3"] * is_unread + ["run -s a"]


@pytest.mark.parametrize(
    ("deployer", "kind"), [(FLUX, "Kustomization"), (ARGO, "Application")], ids=["flux", "argo"]
)
@pytest.mark.parametrize(
    ("change", "is_unread"),
    [
        ("{spec: {" + patch("kind: CronJob") + "}}", True),
        ("[{op: add, path: /spec/patches/-, value: {target: {name: nightly}, patch: x}}]", True),
        ("[{op: add, path: /spec/components, value: [../extra]}]", True),
        ("{spec: {" + patch("kind: Deployment") + "}}", False),
        ("{spec: {interval: 5m}}", False),
    ],
)
def test_a_patch_that_gives_flux_or_argo_cd_its_patches(files, deployer, kind, change, is_unread):
    files.write("clusters/apps.yaml", deployer % ("path: k8s", "prune: true"))
    inline = f"patches:\n- target: {{kind: {kind}}}\n  patch: |\n    {change}"
    files.write("clusters/kustomization.yaml", f"resources: [apps.yaml]\n{inline}")
    files.write("k8s/cron.yaml", f"{HEAD}spec: {{{pod('{command: [dbt, run]}')}}}")
    assert [call[:6] for call in files.read()] == ["unread"] * is_unread + ["run"]


def test_flux_fills_in_a_variable_that_has_a_default(files):
    files.write("apps.yaml", FLUX % ("path: k8s", "postBuild: {substitute: {TAG: b}}"))
    container = "{command: [sh, -c, 'dbt run -s ${TAG:=a}']}"
    files.write("k8s/cron.yaml", f"{HEAD}spec: {{{pod(container)}}}")
    assert "unread: 3" in files.read()


def test_a_patch_that_is_not_read_may_lift_suspend(files):
    files.write("apps.yaml", FLUX % ("path: k8s", patch("kind: CronJob", "/spec/suspend", "false")))
    spec = f"suspend: true, schedule: 0 3 * * *, {pod('{command: [dbt, run]}')}"
    files.write("k8s/cron.yaml", f"{HEAD}spec: {{{spec}}}")
    assert files.jobs()["nightly"].schedule.is_on


def test_a_patch_of_a_workflow_template(files):
    head = "apiVersion: argoproj.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: "
    library = "{entrypoint: go, templates: [{name: go, container: {command: [dbt, run]}}]}"
    files.write("k8s/library.yaml", head % ("WorkflowTemplate", "models") + library)
    use = "{schedule: 0 3 * * *, workflowSpec: {workflowTemplateRef: {name: models}}}"
    files.write("k8s/cron.yaml", head % ("CronWorkflow", "nightly") + use)
    assert files.read() == ["run"]
    files.write("apps.yaml", FLUX % ("path: k8s", patch("name: models", "/spec/entrypoint")))
    assert files.read(file="k8s/cron.yaml") == ["unread: 4", "run"]


@pytest.mark.parametrize(
    ("deploy", "selected"),
    [
        ('databricks bundle deploy --var="tag=b"', "<var.tag>"),
        ("databricks bundle deploy \\\n  --var sha=1,tag=b", "<var.tag>"),
        ('databricks bundle deploy --var sha=1 --var "$MORE"', "<var.tag>"),
        ("export BUNDLE_VAR_tag=b", "<var.tag>"),
        ("echo $JSON > .databricks/bundle/prod/variable-overrides.json", "<var.tag>"),
        ("BUNDLE_VAR_tags=b databricks bundle deploy --var sha=1 --tag=b", "a"),
        ("# databricks bundle deploy --var tag=b", "a"),
    ],
)
def test_a_bundles_variable_that_is_set_as_it_is_deployed(files, deploy, selected):
    files.write("ci/deploy.sh", deploy)
    files.write(
        "databricks.yml",
        """
        variables: {tag: {default: a}}
        resources: {jobs: {go: {tasks: [dbt_task: {commands: ["dbt run -s ${var.tag}"]}]}}}
        """,
    )
    assert files.read() == [f"run -s {selected}"]
    assert files.read(values={"var.tag": "c"}) == ["run -s c"]
