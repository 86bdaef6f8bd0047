"""The tasks of worker processes, and their picklable inputs and outputs.

Each task imports `judging` when it runs, so that a process that only submits tasks loads no solver.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_optfidelity.equivalence.result import Result
from pytest_optfidelity.errors import SetupError, UnreadableAnswer
from pytest_optfidelity.llm.protocol import Part
from pytest_optfidelity.records.record import JsonObject
from pytest_optfidelity.runner.judge_cache import JudgeCache, hash_key


@dataclass(frozen=True, slots=True)
class ReferenceTask:
    path: Path
    # The hash of the spec and of its data files.
    digest: str
    solver: str
    time_limit: float

    def compute_key(self, entry_kind: str) -> str:
        return hash_key(entry_kind, self)


@dataclass(frozen=True, slots=True)
class AnswerTask:
    reference: ReferenceTask
    # The texts after the reader hooks. There are several for a vote.
    answers: tuple[str | UnreadableAnswer, ...]
    part: Part | None
    unsafe_code: bool

    def compute_key(self) -> str:
        return hash_key(self)


@dataclass(frozen=True, slots=True)
class ReferenceInfo:
    instance_count: int
    components: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class JudgedAnswer:
    # The index of the answer that the vote kept.
    index: int
    vote: Mapping[str, int] | None
    result: Result
    reference_info: ReferenceInfo
    reference_model: JsonObject | None
    answer_model: JsonObject | None


def run_reference_tasks(tasks: Sequence[ReferenceTask], cache: JudgeCache) -> list[ReferenceInfo | SetupError]:
    from pytest_optfidelity.runner.judging import solve_reference

    return [solve_reference(task, cache) for task in tasks]


def run_answer_task(task: AnswerTask, cache: JudgeCache) -> JudgedAnswer:
    from pytest_optfidelity.runner.judging import judge_with_cache

    return judge_with_cache(task, cache)


def run_sandbox_check(unsafe_code: bool) -> None:
    """Run a trivial script, in the sandbox unless `unsafe_code` is set. Raise `SetupError` if it cannot start."""
    from pytest_optfidelity.api import read_answer

    script = "```python\nfrom scipy.optimize import linprog\nlinprog([1], A_ub=[[1]], b_ub=[1])\n```"
    read_answer(script, unsafe_code=unsafe_code)
