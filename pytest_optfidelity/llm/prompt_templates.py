"""Discovery and rendering of prompt templates."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from jinja2 import FileSystemLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pytest_optfidelity.errors import SetupError
from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.llm.protocol import Part, Question
from pytest_optfidelity.resources import get_resource_directory

STUDY_PROMPTS = ("basic", "expert", "cot", "pot", "self-consistency", "modular")
MAX_VOTE_COUNT = 100
_HEAD_LINE_COUNT = 5
_MAX_HEAD_LENGTH = 500


class PromptTemplates:
    """The shipped templates and those in `project_directory`, which override shipped ones of the same name."""

    def __init__(self, project_directory: Path) -> None:
        self._directories = project_directory, get_resource_directory("prompt_templates")
        self._paths = {
            path.stem: path
            for directory in reversed(self._directories)
            for path in sorted(directory.glob("[!_.]*"))
            if path.is_file() and not path.name.endswith("~")
        }
        self._jinja = ImmutableSandboxedEnvironment(
            loader=FileSystemLoader(self._directories, encoding="utf-8-sig"),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        # All prompts of one spec are rendered consecutively, so one entry is enough.
        self._get_variables = lru_cache(1)(self._build_variables)

    def expand_names(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return the unique prompt names in `names`, with `all` expanded and file suffixes removed."""
        stems = {path.name: stem for stem, path in self._paths.items()}
        groups = (STUDY_PROMPTS if name == "all" else [stems.get(name, name)] for name in names)
        return tuple(dict.fromkeys(name for group in groups for name in group))

    @property
    def names(self) -> list[str]:
        return sorted(self._paths)

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def require_template(self, name: str) -> None:
        if name not in self:
            available_names = ", ".join(self.names)
            raise SetupError(
                f"prompt `{name}` not found in the package or in {self._directories[0]}; available prompts: "
                f"{available_names}, all"
            )

    def render_question(self, prompt: str, *, name: str, title: str, description: str, problem: Problem) -> Question:
        """Render the template `prompt`. It can access only the arguments and the visible instance of `problem`."""
        path = self._paths[prompt]
        system_messages: list[str] = []
        stages: list[str] = []
        with self._locate_errors(path):
            variables = self._get_variables(title, description, problem)
            blocks = {"system": _create_collector(system_messages), "stage": _create_collector(stages)}
            try:
                module = self._jinja.get_template(path.name).make_module(variables | blocks)
            except Exception:
                # This re-raises with the templates' lines as frames, which `render` does and `make_module` does not.
                self._jinja.handle_exception()
        body, part = str(module).strip(), getattr(module, "part", None)
        if body and stages:
            raise SetupError(f"{path}: the template has text outside its `stage` blocks")
        if not all(stages or [body]):
            raise SetupError(f"{path}: the prompt, or one of its stages, is empty")
        if (
            "{problem}" in (full_text := "".join([*system_messages, *stages, body]))
            and description.strip() not in full_text
        ):
            raise SetupError(
                f"{path}: the prompt contains the literal text {{problem}}; write {{{{ problem }}}}, with double braces"
            )
        if part is not None and part not in get_args(Part):
            raise SetupError(f'{path}: `part` must be "math" or "code", got {part!r}')
        if type(votes := getattr(module, "votes", 1)) is not int or not 1 <= votes <= MAX_VOTE_COUNT:
            raise SetupError(f"{path}: `votes` must be an integer from 1 to {MAX_VOTE_COUNT}, got {votes!r}")
        return Question(name, prompt, "\n\n".join(system_messages) or None, tuple(stages or [body]), part, votes=votes)

    def _build_variables(self, title: str, description: str, problem: Problem) -> dict[str, Any]:
        variables = {"title": title, "description": description.strip(), **_describe_visible_instance(problem)}
        return variables | {"problem": self._jinja.get_template("_problem.j2").render(variables).strip()}

    @contextmanager
    def _locate_errors(self, path: Path) -> Iterator[None]:
        try:
            yield
        except TemplateSyntaxError as error:
            raise SetupError(f"{error.filename}:{error.lineno}: {error.message}") from None
        except Exception as error:  # An expression in a template can raise anything.
            frames = traceback.extract_tb(error.__traceback__)
            locations = [
                f"{frame.filename}:{frame.lineno}"
                for frame in frames
                if any(Path(frame.filename).is_relative_to(directory) for directory in self._directories)
            ]
            cause = f"template {error.name} does not exist" if isinstance(error, TemplateNotFound) else error
            raise SetupError(f"{locations[-1] if locations else path}: {cause}") from None


def _create_collector(texts: list[str]) -> Callable[..., str]:
    """Return the callable for a `{% call %}` block, which appends the block's text to `texts`."""

    def collect_text(caller: Callable[[], str]) -> str:
        texts.append(caller().strip())
        return ""

    return collect_text


def _describe_visible_instance(problem: Problem) -> dict[str, Any]:
    data = problem.serialize_instance(problem.visible_instance)
    sets = [Declaration(name, (), about) for name, about in problem.sets.items()] + list(problem.sparse.values())
    return {
        "sets": [
            {
                "name": declaration.name,
                "sets": list(declaration.sets),
                "about": declaration.description,
                "members": data[declaration.name],
            }
            for declaration in sets
        ],
        "parameters": [
            {"name": name, "sets": list(declaration.axes), "about": declaration.description, "value": data[name]}
            for name, declaration in problem.parameters.items()
        ],
        "data": data,
        "files": [
            {
                "name": file.name,
                "about": file.description,
                "symbols": list(file.symbols),
                "head": _read_first_lines(file.path),
            }
            for file in problem.files
        ],
    }


def _read_first_lines(path: Path) -> str:
    """Return the first lines of the text file at `path`, or an empty string for a binary file."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_MAX_HEAD_LENGTH)
    return "" if "\0" in text else "\n".join(text.splitlines()[:_HEAD_LINE_COUNT])
