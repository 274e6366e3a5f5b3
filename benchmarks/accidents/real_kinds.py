"""The accidents of kinds.py, as edits to the text of any repository."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from benchmarks.accidents.kinds import NoPlace, one_of
from pytest_selectors.jobs.waits import longest_wait
from pytest_selectors.model.expression import Term
from pytest_selectors.model.graph import Node
from pytest_selectors.resolve.resolution import Resolution
from pytest_selectors.resolve.resolver import only_looks, whatever_changed
from pytest_selectors.resolve.survey import Survey
from pytest_selectors.resolve.workspace import Workspace
from pytest_selectors.spec.model import Spec
from pytest_selectors.support.settings import settings_near


class Site:
    """A project as its files are when this is made, and the edits that have been made since."""

    def __init__(self, spec: Spec, rng) -> None:
        self.rng = rng
        self._originals: dict[Path, bytes | None] = {}
        workspace = Workspace(settings_near(spec.path.parent))
        workspace.add_spec(spec)
        self.survey = survey = Survey.of_spec(spec, workspace)
        survey.open_projects()
        self.project, self.graph = survey.project, survey.project.graph
        self.is_dbt = self.project.tool == "dbt"
        listed = [job for job in survey.inventory.own_jobs() if not job.is_script]
        self.jobs = [job for job in survey.known_of_jobs(listed) if not only_looks(job)]
        selectors = [whatever_changed(survey.resolve(one)) for one in survey.selectors()]
        self.selections = [*self.jobs, *selectors]
        self.regular = [job for job in self.jobs if job.schedule] or selectors

    def facts(self) -> set[tuple[str, str]]:
        """Pairs of what is said and the name of a node, which an accident must change."""
        graph, facts = self.graph, set()
        for one in self.selections:
            facts |= {(one.label, graph.name(id)) for id in one.selected - graph.tests}
            facts |= {(one.label, graph.name(id)) for id in one.sure & graph.tests}
            facts.add((one.label, f"waits {one.schedule and longest_wait([one.schedule])}"))
        for tag, ids in () if self.is_dbt else graph.by_tag.items():
            facts |= {(tag, graph.name(id)) for id in ids if graph.nodes[id].enabled}
        read = {parent for id in self.built for parent in graph.nodes[id].parents} & graph.stored
        facts |= {("read, and in no job", graph.name(id)) for id in read - self.built}
        return facts | {("in no job", graph.name(id)) for id in graph.stored - self.built}

    @cached_property
    def built(self) -> set[str]:
        if not self.is_dbt and not self.regular:
            return {id for id, node in self.graph.nodes.items() if node.tags}
        return set().union(*(one.selected for one in self.regular))

    def model(self, fits: Callable[[Node], object]) -> Node:
        nodes = [node for _, node in sorted(self.graph.nodes.items()) if node.materialized]
        own = [node for node in nodes if node.id not in self.graph.tests and self.is_own(node)]
        return one_of(filter(fits, own), self.rng)

    def is_own(self, node: Node) -> bool:
        return self.project.is_own(node.id) and node.file.endswith((".sql", ".sqlx", ".js"))

    def is_leaf(self, node: Node) -> bool:
        return self.graph.tests.issuperset(self.graph.children[node.id])

    def edit_term(self, fits: Callable[[Term], object], change: Callable[[str], str]) -> str:
        """In the file where it is written. Returns the new text."""
        terms = [term for one in self.selections for part in one.parts for term in part.terms]
        written = [term for term in terms if term.at and not term.needs_state and fits(term)]
        term = one_of(written, self.rng)
        for text in (str(term), str(term.value)):
            if self.replace(Path(term.at.file), text, change(text), term.at.line):
                return change(text)
        raise NoPlace

    def replace(self, file: Path, old: str, new: str, near: int = 1) -> bool:
        """The occurrence nearest to a line, outside comments."""
        lines = file.read_text().split("\n")
        pattern = re.compile(rf"(?<![\w+/.-]){re.escape(old)}(?![\w+/-])")
        found = [n for n, line in enumerate(lines) if pattern.search(line.partition("#")[0])]
        if found:
            number = min(found, key=lambda n: abs(n + 1 - near))
            lines[number] = pattern.sub(lambda _: new, lines[number], count=1)
            self.write(file, "\n".join(lines))
        return bool(found)

    def edit_schedule(self, new: str) -> None:
        job: Resolution = one_of([job for job in self.jobs if job.schedule], self.rng)
        files: Iterable[Path] = [Path(job.at.file)]
        if not job.job.file:  # a loaded job's schedule may be anywhere
            files = sorted(self.survey.repository.rglob("*.py"))
        if not any(self.replace(file, job.schedule.text, new, job.at.line) for file in files):
            raise NoPlace

    def path_of(self, node: Node) -> Path:
        return self.project.folder / node.file

    def configure(self, node: Node, dbt: str, dataform: str) -> None:
        """The last `config` wins, and so does the last key of a Dataform config."""
        text = self.path_of(node).read_text()
        if self.is_dbt:
            edited = f"{text}\n{{{{ config({dbt}) }}}}\n"
        else:
            edited = re.sub(r"\btags: *\[[^]]*\]", rf"\g<0>, {dataform}", text, count=1)
        self.write(self.path_of(node), edited)

    def add_table(self, folder: Path, name: str) -> None:
        if self.is_dbt:
            self.write(folder / f"{name}.sql", "{{ config(materialized='table') }} select 1")
        else:
            self.write(folder / f"{name}.sqlx", 'config {type: "table"}\nselect 1')

    def new_folder(self) -> Path:
        node = self.model(lambda node: node.kind in ("model", "table"))
        parts = Path(node.file).parts
        top = parts.index("models") if "models" in parts else 0
        return self.project.folder.joinpath(*parts[: top + 1], f"area_{self.rng.randrange(99)}")

    def write(self, file: Path, text: str | None) -> None:
        self._originals.setdefault(file, file.read_bytes() if file.exists() else None)
        file.parent.mkdir(exist_ok=True)
        file.unlink() if text is None else file.write_text(text)

    def undo(self) -> None:
        for file, data in self._originals.items():
            file.unlink() if data is None else file.write_bytes(data)
        self._originals.clear()


def transposed_name(site: Site) -> str:
    def transposed(text: str) -> str:
        return re.sub(r"(\w)(\w)(\w\+?)$", r"\2\1\3", text)

    return site.edit_term(lambda term: term.method in ("fqn", "path", "tag"), transposed)


def tag_with_hyphen(site: Site) -> str:
    return site.edit_term(lambda term: "_" in str(term.value), lambda t: t.replace("_", "-"))


def excluded_parents(site: Site) -> None:
    site.edit_term(lambda term: term.parents, lambda text: text.lstrip("+"))


def shared_ancestor(site: Site) -> None:
    site.edit_term(lambda term: not term.children, lambda text: f"{text}+")


def two_tags_taken_for_and(site: Site) -> None:
    tag = one_of(sorted(site.graph.by_tag), site.rng)
    site.edit_term(lambda term: not term.has_operators, lambda text: f"{text},tag:{tag}")


def job_switched_off(site: Site) -> str:
    site.edit_schedule("0 0 30 2 *")
    return "schedule"


def job_made_yearly(site: Site) -> str:
    site.edit_schedule("0 0 1 1 *")
    return "longest wait"


def model_retagged(site: Site) -> None:
    node = site.model(lambda node: node.tags and node.id in site.built)
    tag = one_of(node.tags, site.rng)
    at = site.project.origin(node.id, "tags", tag)
    file = Path(at.file) if at else site.path_of(node)
    if not site.replace(file, tag, "on_demand", at.line if at else 1):
        raise NoPlace


def tag_misspelt(site: Site) -> None:
    node = site.model(lambda node: node.tags and node.id in site.built)
    if not site.replace(site.path_of(node), node.tags[0], node.tags[0][:-1]):
        raise NoPlace


def model_moved(site: Site) -> None:
    file = site.path_of(site.model(lambda node: site.is_dbt and node.id in site.built))
    site.write(site.new_folder() / file.name, file.read_text())
    site.write(file, None)


def model_disabled(site: Site) -> None:
    node = site.model(lambda node: site.is_leaf(node) and node.id in site.built)
    site.configure(node, "enabled=false", "disabled: true")


def view_became_table(site: Site) -> None:
    node = site.model(lambda node: site.is_dbt and node.is_view and node.id not in site.built)
    site.configure(node, "materialized='table'", "")


def new_marts_in_no_job(site: Site) -> None:
    if site.is_dbt and site.graph.of_kinds(["model"]) - site.graph.idle <= site.built:
        raise NoPlace  # a job builds the whole project
    site.add_table(site.new_folder(), "forgotten_mart")


def child_without_other_parent(site: Site) -> None:
    unbuilt = site.model(lambda node: site.is_dbt and node.id in site.graph.stored - site.built)
    node = site.model(lambda node: site.is_leaf(node) and node.id in site.built)
    text = site.path_of(node).read_text()
    site.write(site.path_of(node), f"{text}\n-- {{{{ ref('{unbuilt.names[0]}') }}}}\n")


KINDS = [
    transposed_name,
    tag_with_hyphen,
    excluded_parents,
    shared_ancestor,
    two_tags_taken_for_and,
    job_switched_off,
    job_made_yearly,
    model_retagged,
    tag_misspelt,
    model_moved,
    model_disabled,
    view_became_table,
    new_marts_in_no_job,
    child_without_other_parent,
]
