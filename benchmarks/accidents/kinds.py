"""The kinds of accident. Each makes its edit at a random place that fits, or raises NoPlace.

Each returns the words that name its cause, if a failure could name that and no node.
"""

import random
from collections.abc import Callable, Iterable
from typing import TypeVar

from benchmarks.accidents.projects import PACKAGE, PROJECT, Model, Pick, Project

T = TypeVar("T")
Accident = Callable[[Project, random.Random], str | None]
CADENCES = ["nightly", "weekly_close", "hourly"]


class NoPlace(Exception):
    """The project has nothing that this accident could happen to."""


def one_of(items: Iterable[T], rng: random.Random) -> T:
    places = list(items)
    if not places:
        raise NoPlace
    return rng.choice(places)


def words_of(picks: list[Pick], fits: Callable[[str], object]) -> list[tuple[list[str], int]]:
    """Where the words that fit stand, each as its list and its position."""
    found = []
    for pick in picks:
        found += [(pick.select, index) for index, word in enumerate(pick.select) if fits(word)]
    return found


def listed_name(project: Project, rng: random.Random) -> tuple[list[str], int]:
    """Short lists are drawn as often as long ones."""
    pick = one_of((pick for pick in project.picks if project.models.keys() & pick.select), rng)
    return one_of(words_of([pick], project.models.__contains__), rng)


def leaves(project: Project, names: Iterable[str]) -> list[str]:
    """Those that no model reads, as dbt refuses to parse a ref to one that is gone."""
    read = {parent for model in project.models.values() for parent in model.parents}
    return [name for name in names if name not in read]


def of_large_selections(project: Project) -> list[str]:
    return project.named("sales") + project.named("finance")


def selector_for(command: Pick, project: Project) -> str:
    same = (name for name, pick in project.selectors.items() if pick.select == command.select)
    return next(same, "")


# Edits to selectors and jobs


def union_for_intersection(project, rng):
    words, index = one_of(words_of(project.picks, lambda word: "," in word), rng)
    words[index : index + 1] = words[index].split(",")


def shared_ancestor(project, rng):
    words, index = one_of(words_of(project.picks, lambda word: word.startswith("tag:")), rng)
    words[index] = f"+{words[index]}"


def tag_with_hyphen(project, rng):
    tags = words_of(project.picks, lambda word: word.startswith("tag:") and "_" in word)
    words, index = one_of(tags, rng)
    words[index] = words[index].replace("_", "-", 1)
    return next(term for term in words[index].split(",") if "-" in term)


def exclude_beside_selector(project, rng):
    command = one_of((c for c in project.commands if c.exclude and selector_for(c, project)), rng)
    command.selector = selector_for(command, project)
    return "ignores --exclude"


def exclude_beside_selector_in_a_branch(project, rng):
    command = one_of((c for c in project.commands if c.exclude and selector_for(c, project)), rng)
    command.selector_on_some_runs = selector_for(command, project)
    return "ignores --exclude"


def comma_then_space(project, rng):
    words = one_of((c.select for c in project.commands if "," in ",".join(c.select)), rng)
    first, *rest = ",".join(words).split(",")
    words[:] = [f"{first},", *rest]
    return "comma"


def children_on_inherited_selector(project, rng):
    inherited = {f"{pick.select[0]}+": name for name, pick in project.selectors.items()}
    words, index = one_of(words_of(list(project.selectors.values()), inherited.get), rng)
    words[index] = f"selector:{inherited[words[index]]}+"
    return "`children`"


def excluded_parents(project, rng):
    pick = one_of((pick for pick in project.picks if pick.select and pick.verb == "build"), rng)
    pick.exclude = [f"+{one_of(pick.exclude or of_large_selections(project), rng)}"]


def default_selector(project, rng):
    """One is made the default, or a flag switches the default off."""
    if not project.default:
        project.default = one_of(project.selectors, rng)
        return
    command = one_of((c for c in project.commands if not c.select and not c.selector), rng)
    command.exclude = [one_of(project.models, rng)]


def transposed_name(project, rng):
    words, index = listed_name(project, rng)
    prefix, first, second = words[index].split("_")
    words[index] = rng.choice([f"{prefix}_{second}_{first}", f"{first}_{second}_{prefix}"])
    return words[index]


def cautious(project, rng):
    command = one_of((c for c in project.commands if c.verb in ("build", "test")), rng)
    command.flags += ["--indirect-selection", "cautious"]
    return "cautious"


def package_left_out(project, rng):
    tags = {f"tag:{project.models[name].tags[0]}" for name in project.named(PACKAGE)}
    words, index = one_of(words_of(project.picks, tags.__contains__), rng)
    words[index] = f"package:{PROJECT},{words[index]}"


def job_edited(project, rng):
    job = one_of(project.jobs.values(), rng)
    command = one_of(job.commands, rng)
    edit = rng.choice(["verb", "exclusion", "selection", "step"])
    if edit == "verb":
        command.verb = one_of(
            {"build": ["run", "test"], "run": ["build"]}.get(command.verb, []), rng
        )
    elif edit == "exclusion":
        command.exclude = [] if command.exclude else [one_of(project.models, rng)]
    elif edit == "selection":
        other = one_of(project.commands, rng)
        command.select, command.selector = other.select, other.selector
    else:
        job.commands.remove(command)
        return "is gone"
    return None


def job_switched_off(project, rng):
    name = one_of((name for name, job in project.jobs.items() if job.cron), rng)
    edit = rng.choice(["condition", "schedule", "file"])
    if edit == "condition":
        project.jobs[name].is_off = True
        return "is disabled"
    if edit == "schedule":
        project.jobs[name].cron = ""
        return "lost its schedule"
    del project.jobs[name]
    return "is gone"


def two_tags_taken_for_and(project, rng):
    command = one_of(project.commands, rng)
    other = one_of(project.commands, rng).select[0]
    command.select = rng.choice([[*command.select, other], [f"{command.select[0]},{other}"]])


def slice_without_inputs(project, rng):
    command = one_of((command for command in project.commands if command.flags), rng)
    command.flags.remove(rng.choice(command.flags))


# Edits to models


def view_became_table(project, rng):
    project.models[one_of(project.named("sandbox"), rng)].built_as = "table"


def kept_folder_tag(project, rng):
    project.models[one_of(project.named("live"), rng)].tags.append("nightly")


def tag_misspelt(project, rng):
    model = project.models[one_of(of_large_selections(project), rng)]
    model.tags = rng.choice([[model.tags[0].capitalize()], [", ".join([*model.tags, "pii"])]])


def name_matches_folder(project, rng):
    """A folder takes the name of a listed model, for a new model or an old one."""
    words, index = listed_name(project, rng)
    if rng.random() < 0.5:
        project.models["fct_detail"] = Model(words[index], "view", [words[index]], [])
    else:
        project.models[one_of(project.named("sandbox"), rng)].folder = words[index]


def listed_model_disabled(project, rng):
    listed = [name for pick in project.picks for name in pick.select if name in project.models]
    project.models[one_of(leaves(project, listed), rng)].is_enabled = False


def model_or_folder_renamed(project, rng):
    if rng.random() < 0.5:
        folder = f"{rng.choice(['sales', 'finance', 'fuel'])}/{rng.choice(['staging', 'marts'])}"
        for name in project.named(folder):
            project.models[name].folder = folder[:-1]
        return f"path:models/{folder}"
    listed = [name for pick in project.picks for name in pick.select if name in project.models]
    tested = {name for models, _ in project.tests.values() for name in models}
    name = one_of((name for name in leaves(project, listed) if name not in tested), rng)
    project.models[f"{name}_v2"] = project.models.pop(name)
    return None


def new_marts_in_no_job(project, rng):
    project.models["stg_loyalty"] = Model("loyalty/staging", "view", [], [])
    parents = ["stg_loyalty", one_of(project.named("sales"), rng)]
    project.models["fct_loyalty"] = Model("loyalty/marts", "table", parents, [])


def test_of_unbuilt_model(project, rng):
    built, unbuilt = (
        one_of(of_large_selections(project), rng),
        one_of(project.named("sandbox"), rng),
    )
    project.tests["totals_agree_new"] = [built, unbuilt], []


def child_without_other_parent(project, rng):
    """The other parent may be in another job, or in none."""
    team = rng.choice(["fuel", "sales"])
    other = rng.choice(["sandbox", "finance"])
    parents = [one_of(project.named(team), rng), one_of(project.named(other), rng)]
    project.models["fct_joined"] = Model(f"{team}/marts", "table", parents, ["nightly"])


def model_retagged(project, rng):
    model = project.models[one_of(of_large_selections(project), rng)]
    model.tags[0] = rng.choice(CADENCES)


def model_moved(project, rng):
    model = project.models[one_of(of_large_selections(project), rng)]
    model.folder = project.models[one_of(of_large_selections(project), rng)].folder


def model_disabled(project, rng):
    name = one_of(leaves(project, of_large_selections(project)), rng)
    project.models[name].is_enabled = False


DBT_JOB_EDITS: list[Accident] = [
    union_for_intersection,
    shared_ancestor,
    tag_with_hyphen,
    exclude_beside_selector,
    exclude_beside_selector_in_a_branch,
    comma_then_space,
    children_on_inherited_selector,
    excluded_parents,
    default_selector,
    transposed_name,
    cautious,
    package_left_out,
    job_edited,
    job_switched_off,
]
DBT_MODEL_EDITS: list[Accident] = [
    view_became_table,
    kept_folder_tag,
    tag_misspelt,
    name_matches_folder,
    listed_model_disabled,
    model_or_folder_renamed,
    new_marts_in_no_job,
    test_of_unbuilt_model,
    child_without_other_parent,
    model_retagged,
    model_moved,
    model_disabled,
]
# What a round of draws holds. An edit to a model costs two parses, so it is drawn half as often.
ROUNDS: dict[str, list[Accident]] = {
    "dbt": DBT_JOB_EDITS * 2 + DBT_MODEL_EDITS,
    "dataform": [two_tags_taken_for_and, slice_without_inputs] * 2
    + [job_switched_off, model_retagged],
}
