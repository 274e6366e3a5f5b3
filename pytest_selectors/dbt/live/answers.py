"""The installed dbt's own answers, fetched in batches and kept while they still hold."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from pytest_selectors.dbt.environment.invoke import DbtSession, headlined
from pytest_selectors.dbt.live.questions import Question, QuestionWriter
from pytest_selectors.dbt.live.run_ls import Answer, ask
from pytest_selectors.dbt.live.saved_parse import Forecast, own_model_file
from pytest_selectors.dbt.live.witnesses import plan_batches
from pytest_selectors.dbt.parse.source import GraphSource
from pytest_selectors.errors import SelectorsError
from pytest_selectors.model.expression import Term, terms
from pytest_selectors.model.graph import Ids
from pytest_selectors.model.project import Query
from pytest_selectors.support import cache, process


class LiveAnswers:
    """What `dbt ls` says about one project. dbt is started only for what no earlier run asked."""

    def __init__(self, source: GraphSource, writer: QuestionWriter) -> None:
        self._source = source
        self._writer = writer
        self._version = source.parsed().manifest.metadata.dbt_version
        self._file_question = writer.about_selectors_file()
        self._answers: dict[Question, Answer] = {}
        self._expected: dict[Question, Ids] = {}  # by the engine, for questions asked in a batch

    def listed(self, query: Query) -> Ids:
        """What `dbt ls` gives for the query's selection and resource types."""
        question = self._writer.about_query(query)
        answer = self._answer(question)
        refusal = answer.refusal
        if refusal is None and not question.edits_selectors:
            # The answer may be older than a fault in another entry of selectors.yml.
            refusal = self._answer(self._file_question).refusal
        if refusal is not None:
            message = f"dbt {self._version} refuses this selection: {headlined(refusal)}"
            raise SelectorsError(message)
        return answer.ids

    def is_dead(self, term: Term, query: Query) -> bool:
        return not self._answer(self._writer.about_term(term, query)).ids

    def prefetch(self, queries: Sequence[Query], with_terms: Sequence[Query]) -> None:
        """Asks at once what `listed` will need for `queries`, and `is_dead` for `with_terms`."""
        selections = {}
        for query in queries:
            with suppress(SelectorsError):  # its own check reports it
                selections[self._writer.about_query(query)] = query
        doubts = self._doubted_terms(with_terms)
        batches = plan_batches(doubts, self._writer)
        proofs = [self._writer.about_criteria(batch.criteria) for batch in batches]

        for question in self._unanswered(selections):
            ids = self._writer.engine_listing(selections[question])
            if ids is not None:
                self._expected[question] = ids
        for batch, proof in zip(batches, proofs, strict=True):
            self._expected[proof] = batch.witnesses
        for doubt, (term, query) in doubts.items():
            self._expected[doubt] = self._writer.engine_matches(term, query)
        self._fetch([*selections, *proofs])

        for batch, proof in zip(batches, proofs, strict=True):
            for doubt, witness in batch.answered_by(self._answers[proof].ids).items():
                self._keep(doubt, Answer(frozenset([witness])))
        self._fetch(doubts)  # those that no witness has answered

    def _doubted_terms(self, queries: Sequence[Query]) -> dict[Question, tuple[Term, Query]]:
        """The terms that could be dead, by the question that would tell."""
        doubts = {}
        for query in queries:
            for term, _ in terms(query.expression):
                if not term.needs_state and not term.inner:
                    doubts[self._writer.about_term(term, query)] = term, query
        return {question: doubts[question] for question in self._unanswered(doubts)}

    def _answer(self, question: Question) -> Answer:
        self._fetch([question])
        return self._answers[question]

    def _unanswered(self, questions: Iterable[Question]) -> list[Question]:
        """Those that neither this run nor the cache can answer, each once."""
        missing = []
        for question in dict.fromkeys(questions):
            if question in self._answers:
                continue
            answer = cache.get(cache.digest(question), Answer)
            if answer:
                self._answers[question] = answer
            else:
                missing.append(question)
        return missing

    def _fetch(self, questions: Iterable[Question]) -> None:
        missing = self._unanswered(questions)
        if not missing:
            return
        with cache.filling(self._file_question.rests_on):
            missing = self._unanswered(missing)  # another process may just have asked
            if not missing:
                return
            for question, answer in self._ask_dbt(missing).items():
                self._keep(question, answer)
                if answer.refusal is None and not question.edits_selectors:
                    self._keep(self._file_question, Answer())

    def _ask_dbt(self, questions: list[Question]) -> dict[Question, Answer]:
        dbt = self._source.dbt
        project_name = self._source.parsed().manifest.metadata.project_name
        forecast = Forecast(self._expected, own_model_file(self._writer.graph, project_name))

        def work(session: DbtSession) -> dict[Question, Answer]:
            return ask(session, questions, self._writer.selectors.source, forecast)

        activity = f"dbt {self._version} is answering {len(questions)} selections"
        with process.announced(activity, dbt.settings):
            return dbt.run_in_copy(work)

    def _keep(self, question: Question, answer: Answer) -> None:
        if self._answers.get(question) == answer:
            return
        self._answers[question] = answer
        if answer.refusal is None:  # a refusal may have been the machine's fault
            cache.put(cache.digest(question), answer)


def graph_key(source: GraphSource) -> str:
    """Changes with what selection sees of the project, and not with its SQL or descriptions."""
    config, parsed = source.dbt.config, source.parsed()
    if parsed.uncertain or parsed.masked:  # `ls` may then see more than the graph holds
        return source.inputs_key
    variables = []
    for name, value in sorted(config.env.items()):
        if name.startswith("DBT_") and not name.startswith("DBT_ENV_"):
            variables.append(repr((name, value)))
    flags = config.project_file.get("flags")
    return cache.digest(
        source.dbt.installation.identity,
        parsed.manifest,
        repr(flags.plain() if flags else None),
        variables,
    )
