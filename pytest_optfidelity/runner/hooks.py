"""The project's hook implementations, independent of pluggy."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from pytest_optfidelity.config.terms import CUSTOM_PREFIX
from pytest_optfidelity.errors import SetupError, UnreadableAnswer
from pytest_optfidelity.llm.backends.agent import Agent
from pytest_optfidelity.llm.protocol import Question
from pytest_optfidelity.records.record import JsonObject, Record, parse_json


@dataclass(frozen=True, slots=True)
class Hooks:
    find_agent: Callable[[str], Agent | None]
    read_answer: Callable[..., str | None]
    metrics: Mapping[str, Callable[[JsonObject], float | None]]

    def __post_init__(self) -> None:
        for name in self.metrics:
            if not name.startswith(CUSTOM_PREFIX):
                raise SetupError(
                    f"pytest_optfidelity_metrics: invalid metric name `{name}`; expected `{CUSTOM_PREFIX}{name}`"
                )

    def require_metrics(self, names: Iterable[str]) -> None:
        for name in names:
            if name.startswith(CUSTOM_PREFIX) and name not in self.metrics:
                raise SetupError(f"unknown metric `{name}`; hooks define {', '.join(self.metrics) or 'none'}")

    def translate_answer(self, answer: str, question: Question) -> str | UnreadableAnswer:
        """Return `answer` as translated by the reader hooks, or the error that a hook raised."""
        try:
            translated = self.read_answer(answer=answer, problem=question.problem, prompt=question.prompt)
        except UnreadableAnswer as error:
            return error
        return answer if translated is None else translated

    def add_custom_metrics(self, record: Record) -> Record:
        if not self.metrics:
            return record
        stored = parse_json(record.to_json())
        values = {name: compute_metric(stored) for name, compute_metric in self.metrics.items()}
        finite = {name: float(value) for name, value in values.items() if value is not None and math.isfinite(value)}
        return replace(record, custom_metrics=dict.fromkeys(values) | finite)
