"""A backend that reads pregenerated answers from DIRECTORY/PROBLEM/PROMPT.md, PROMPT.1.md and so on."""

from collections.abc import Sequence
from pathlib import Path

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.llm.protocol import Call, GenerationError, ModelRevision, Question, Request
from pytest_optfidelity.util.files import read_text_file


class AnswerFileBackend:
    identity = None
    is_concurrent = True

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def detect_revision(self, *, is_offline: bool) -> ModelRevision:
        return ModelRevision()

    def prepare_questions(self, questions: Sequence[Question]) -> None:
        if not any(self._build_path(question).is_file() for question in questions):
            raise SetupError(
                f"no answer file found in {self._directory}; add files such as "
                f"{self._build_path(questions[0])}, or select another --prompt or --llm"
            )

    def complete_request(self, request: Request) -> Call:
        path = self._build_path(request)
        try:
            return Call(text=read_text_file(path), endpoint=str(path))
        except SetupError as error:
            raise GenerationError(str(error)) from None

    def close(self) -> None:
        pass

    def _build_path(self, request: Question | Request) -> Path:
        sample_suffix = f".{request.sample}" if request.sample else ""
        return self._directory / request.problem / f"{request.prompt}{sample_suffix}.md"
