"""Returns parsed specs, solved references and verdicts from the cache, or computes them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import batched
from pathlib import Path

from pytest_optfidelity.config.settings import Settings
from pytest_optfidelity.errors import SetupError, UnreadableAnswer
from pytest_optfidelity.llm.protocol import Part
from pytest_optfidelity.runner.judge_cache import JudgeCache, hash_key
from pytest_optfidelity.runner.tasks import (
    AnswerTask,
    JudgedAnswer,
    ReferenceInfo,
    ReferenceTask,
    run_answer_task,
    run_reference_tasks,
    run_sandbox_check,
)
from pytest_optfidelity.runner.worker_pool import WorkerPool
from pytest_optfidelity.spec.metadata import ParsedSpec, SpecMetadata
from pytest_optfidelity.spec.yaml_loader import read_limited_text

_SPEC_BATCH_SIZE = 8


class JudgeService:
    def __init__(self, settings: Settings, pool: WorkerPool, cache: JudgeCache) -> None:
        self._settings, self._pool, self._cache = settings, pool, cache
        self.reference_infos: dict[Path, ReferenceInfo] = {}
        # Whether the first cache miss starts the workers.
        self.is_parallel = False

    def read_metadata(self, path: Path) -> SpecMetadata:
        """Parse the spec at `path`. The result is cached unless the spec references other files."""
        text = read_limited_text(path)
        if metadata := self._cache.load_entry(key := hash_key("metadata", path, text), SpecMetadata):
            return metadata
        parsed = ParsedSpec(path)
        if parsed.document.text == text and not parsed.document.files:
            self._cache.store_entry(key, parsed.metadata)
        return parsed.metadata

    def submit_references(self, specs: Iterable[SpecMetadata]) -> Callable[[], None]:
        """Return a function that waits for the references, and raises an `ExceptionGroup` of the invalid specs."""
        missing_tasks = []
        for task in map(self._build_reference_task, specs):
            if info := self._cache.load_entry(task.compute_key("info"), ReferenceInfo):
                self.reference_infos[task.path] = info
            else:
                missing_tasks.append(task)
        batches = {
            batch: self._submit_task(run_reference_tasks, batch, self._cache)
            for batch in batched(missing_tasks, _SPEC_BATCH_SIZE, strict=False)
        }

        def wait_for_references() -> None:
            errors = []
            for batch, get_results in batches.items():
                for task, result in zip(batch, get_results(), strict=True):
                    if isinstance(result, SetupError):
                        errors.append(result)
                    else:
                        self.reference_infos[task.path] = result
            if errors:
                raise ExceptionGroup("invalid specs", errors)

        return wait_for_references

    def submit_answers(
        self, spec: SpecMetadata, answers: Sequence[str | UnreadableAnswer], part: Part | None
    ) -> Callable[[], JudgedAnswer]:
        task = AnswerTask(self._build_reference_task(spec), tuple(answers), part, self._settings.unsafe_code)
        if judged := self._cache.load_entry(task.compute_key(), JudgedAnswer):
            return lambda: judged
        return self._submit_task(run_answer_task, task, self._cache)

    def check_sandbox(self) -> None:
        self._submit_task(run_sandbox_check, self._settings.unsafe_code)()

    def stop_workers(self) -> None:
        self._pool.close()

    def _build_reference_task(self, spec: SpecMetadata) -> ReferenceTask:
        return ReferenceTask(spec.path, spec.digest, self._settings.solver, self._settings.time_limit)

    def _submit_task[**P, T](self, task: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Callable[[], T]:
        if self.is_parallel:
            self._pool.start_workers()
        return self._pool.submit_task(task, *args, **kwargs)
