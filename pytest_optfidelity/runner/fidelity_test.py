"""Defines and builds the test of one spec with one LLM and one prompt."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from pytest_optfidelity.config.settings import ExpectedFailure, Settings
from pytest_optfidelity.errors import SetupError, SpecError
from pytest_optfidelity.gates.contract import Contract
from pytest_optfidelity.llm.backends.answer_files import AnswerFileBackend
from pytest_optfidelity.llm.client import CachingClient
from pytest_optfidelity.llm.prompt_templates import PromptTemplates
from pytest_optfidelity.llm.protocol import Question
from pytest_optfidelity.records.record import TestId
from pytest_optfidelity.runner.hooks import Hooks
from pytest_optfidelity.spec.metadata import SpecMetadata


@dataclass(frozen=True, eq=False, slots=True)
class FidelityTest:
    test_id: TestId
    spec: SpecMetadata
    question: Question
    sample_count: int
    contract: Contract
    expected_failure: ExpectedFailure | None
    # Whether a gate that counts this test's verdicts replaces the default verdict.
    is_gated: bool

    def iterate_samples(self) -> Iterator[Question]:
        return (replace(self.question, sample=index) for index in range(self.sample_count))


class FidelityTestFactory:
    def __init__(
        self, settings: Settings, hooks: Hooks, clients: Mapping[str, CachingClient], is_gated: Callable[[TestId], bool]
    ) -> None:
        self._settings, self._hooks, self._is_gated = settings, hooks, is_gated
        hooks.require_metrics(name for terms in (settings.terms, *settings.overrides) for name in terms.thresholds)
        hooks.require_metrics(settings.suite)
        directory = settings.resolve_path("templates")
        if settings.is_explicit("templates") and not directory.is_dir():
            raise SetupError(f"the template directory {directory} does not exist")
        self.templates = PromptTemplates(directory)
        self.llms, self.prompts = list(clients), self.templates.expand_names(settings.prompt)
        # Answer files may come from prompts that have no template here.
        if not all(isinstance(client.backend, AnswerFileBackend) for client in clients.values()):
            for prompt in self.prompts:
                self.templates.require_template(prompt)

    def build_tests(self, spec: SpecMetadata) -> list[FidelityTest]:
        try:
            self._hooks.require_metrics(spec.terms.thresholds)
        except SetupError as error:
            raise SpecError(spec.path, None, str(error)) from None
        questions = [self._render_question(spec, prompt) for prompt in self.prompts]
        return [self._build_test(spec, llm, question) for llm in self.llms for question in questions]

    def _build_test(self, spec: SpecMetadata, llm: str, question: Question) -> FidelityTest:
        settings, test_id = self._settings, TestId(spec.name, llm, question.prompt)
        contract = Contract.from_layers(settings.get_contract_layers(spec, llm, question.prompt))
        expected_failure = settings.find_expected_failure(spec, llm, question.prompt)
        is_gated = contract.has_default_verdict and self._is_gated(test_id)
        return FidelityTest(test_id, spec, question, settings.samples, contract, expected_failure, is_gated)

    def _render_question(self, spec: SpecMetadata, prompt: str) -> Question:
        if prompt not in self.templates:
            return Question(spec.name, prompt)
        return self.templates.render_question(
            prompt, name=spec.name, title=spec.title, description=spec.description, problem=spec.problem
        )
