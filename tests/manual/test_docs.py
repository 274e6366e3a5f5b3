"""The manual's examples, run against example_project."""

import re
import shlex

import pytest
import yaml

from tests.repo import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "README.md"]
PAGES += [*sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_specs_and_the_python_test_pass(example):
    specs = [
        *blocks("README.md", "yaml"),
        *blocks("docs/recipes.md", "yaml"),
        blocks("docs/jobs.md", "yaml")[0],
    ]
    for number, text in enumerate(specs):
        example.write(f"docs/{number}.selectors.yml", "target: prod\n" + text)
    example.write("docs/test_docs.py", *blocks("docs/commands.md", "python"))

    example.pytest("docs").passes(f"{len(specs) + 1} passed")


@pytest.mark.parametrize(
    ("name", "file", "old", "new"),
    [
        ("the_holds_board_is_fresh", ".github/workflows/refresh.yml", "30 * * *", "30 */8 * *"),
        ("history_is_kept", ".github/workflows/refresh.yml", "or hourly", "or hourly -f"),
        ("one_cadence_each", "models/facts/fct_holds.sql", "'hourly'", "'hourly', 'nightly'"),
    ],
)
def test_a_recipe_catches_its_accident(example, name, file, old, new):
    [recipe] = [text for text in blocks("docs/recipes.md", "yaml") if name in text]
    example.write("docs/recipe.selectors.yml", recipe)
    example.write(file, example.read(file).replace(old, new))

    example.pytest("docs").fails(name, " fct_holds  ")


def test_the_readme_shows_the_real_failure(example):
    [shown] = blocks("README.md", "text")
    [header] = blocks("docs/dbt.md", "text")
    example.edit("selectors.yml", "intersection", "union")

    run = example.pytest().fails(shown)

    assert re.search(re.escape(header).replace("17", r"\d+"), run.out)


def console_examples(page):
    """Each command's arguments, with the output that the page shows for it."""
    found = []
    for text in "".join(blocks(page, "console")).split("$ pytest-selectors ")[1:]:
        line, _, output = text.partition("\n")
        found.append((shlex.split(line), output))
    return found


def test_the_console_examples_print_what_they_show(example):
    examples = console_examples("docs/commands.md")
    assert len(examples) == 3
    for arguments, output in examples:
        assert example.cli(*arguments).passes().out == output


def test_the_walk_through_ends_in_the_catch_that_it_shows(example):
    page = "docs/first-catch.md"
    example.run("rm", "-r", "selector_tests", "dataform").passes()
    example.git("init")
    [(init, summary)] = console_examples(page)
    assert example.cli(*init).passes().out == summary
    example.pytest().passes()
    example.git("add", ".")
    example.git("commit", "-m", "Guard the jobs")

    example.run("sh", "-c", blocks(page, "sh")[-1]).passes()
    example.pytest().fails(*blocks(page, "text"))

    example.pytest("--selectors-update").passes()
    example.pytest().passes()


def test_the_example_withstands_mutation_and_agrees_with_dbt(example):
    example.configure(selectors_dbt="")

    example.pytest("selector_tests", "--selectors-mutate", "--selectors-verify").passes("24 passed")


def test_the_ci_recipes_and_hooks_run(example):
    github, gitlab, _ = map(yaml.safe_load, blocks("docs/ci.md", "yaml"))
    lines = [step.get("run", "") for step in github["jobs"]["selectors"]["steps"]]
    lines += gitlab["selectors"]["script"]
    lines += [
        hook["entry"] for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    ]
    commands = [
        shlex.split(line.replace("$PROJECT", ".")) for line in lines if line.startswith("pytest")
    ]
    assert len(commands) == 5

    for program, *arguments in commands:
        (example.pytest if program == "pytest" else example.cli)(*arguments).passes()

    assert "nightly" in example.read("selectors.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
