"""Extracts the solver script from an answer by static analysis."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_optfidelity.frontends.python.blocks import (
    MODEL_MUTATION,
    PYTHON_TAGS,
    CodeBlock,
    imports_solver,
    parse_python,
    split_blocks,
)

_CREATES_MODEL = re.compile(r"(?:Model|LpProblem|CreateSolver|pywraplp\.Solver|\blinprog|\bmilp|\bProblem|\bHighs)\(")
_SOLVES = re.compile(r"(?:\.optimize|[sS]olve|\blinprog|\bmilp)\(")
_DECLARED_FINAL = re.compile(r"\b(?:final|chosen|corrected|revised)\b", re.I)
_INTRODUCTION_LINE_COUNT = 4


@dataclass(frozen=True, slots=True)
class Script:
    # Padded with blank lines, so that its line numbers are the answer's.
    source: str
    # The 1-based lines of the answer that contain solver code, including discarded programs.
    lines: frozenset[int]
    # The code reaches the end of the answer with no closing fence, so it may be truncated.
    is_unterminated: bool = False

    def get_line_text(self, line: int | None) -> str:
        return "".join(self.source.split("\n", line)[line - 1 : line]).strip() if line else ""


def find_script(text: str) -> Script | None:
    """Return the last program in `text` that is marked as final, or else the last program, or None if there is none.

    `text` must have normalized newlines and no reasoning.
    """
    if "import" not in text and not _CREATES_MODEL.search(text):
        return None
    lines = text.split("\n")
    blocks = [block for block in split_blocks(lines) if not block.tag or block.tag in PYTHON_TAGS]
    programs = _group_programs(blocks)
    if not programs:
        return None
    originals = [
        program
        for index, program in enumerate(programs)
        if not (index and _is_duplicate_program(program, programs[index - 1]))
    ]
    chosen = next((program for program in reversed(originals) if _is_declared_final(program, lines)), originals[-1])
    definition_blocks = _find_required_definitions(
        [block for block in blocks if block.start < programs[0][0].start], chosen
    )
    code_blocks = (block for program in [definition_blocks, *programs] for block in program)
    return Script(
        _join_at_original_lines([*definition_blocks, *chosen]),
        frozenset(block.start + index + 1 for block in code_blocks for index in range(len(block.lines))),
        chosen[-1].is_unterminated,
    )


def _group_programs(blocks: Sequence[CodeBlock]) -> list[list[CodeBlock]]:
    """Group `blocks` into programs. A block that imports a solver and creates another model starts a new program."""
    programs: list[list[CodeBlock]] = []
    has_model = is_solved = False
    for block in blocks:
        source = block.source
        imports, creates = imports_solver(source), bool(_CREATES_MODEL.search(source))
        if imports and (not programs or (has_model and (creates or block.is_unterminated))):
            programs.append([])
            has_model = is_solved = False
        elif not programs or not (imports or _continues_program(block, is_solved)):
            continue
        programs[-1].append(block)
        has_model |= creates
        is_solved |= bool(_SOLVES.search(source))
    if programs:
        return programs
    # Without any solver import, tagged blocks that create and mutate a model are the script.
    tagged = [block for block in blocks if block.tag]
    return (
        [tagged]
        if any(_CREATES_MODEL.search(block.source) and MODEL_MUTATION.search(block.source) for block in tagged)
        else []
    )


def _continues_program(block: CodeBlock, after_solving: bool) -> bool:
    """Return whether `block` is code of the current program, and not maths or program output."""
    tree, mutates_model = parse_python(block.source), bool(MODEL_MUTATION.search(block.source))
    if block.tag:
        return mutates_model or tree is not None or not after_solving
    if after_solving:
        return mutates_model and tree is not None
    return mutates_model or (
        tree is not None and any(isinstance(node, ast.Call | ast.Assign) for node in ast.walk(tree))
    )


def _is_duplicate_program(program: Sequence[CodeBlock], earlier_blocks: Sequence[CodeBlock]) -> bool:
    """Return whether `program` repeats `earlier_blocks`, in full or as a truncated prefix."""
    first, second = ("\n".join(block.source for block in blocks).strip() for blocks in (earlier_blocks, program))
    return first.startswith(second) and (program[-1].is_unterminated or first == second)


def _is_declared_final(program: Sequence[CodeBlock], lines: Sequence[str]) -> bool:
    start = program[0].start
    return any(map(_DECLARED_FINAL.search, lines[max(start - _INTRODUCTION_LINE_COUNT, 0) : start]))


def _find_required_definitions(earlier_blocks: Sequence[CodeBlock], program: Sequence[CodeBlock]) -> list[CodeBlock]:
    """Return the `earlier_blocks` that define a name that `program` uses directly or transitively."""
    if not earlier_blocks:
        return []
    used, defined = _collect_names(program)
    required_blocks: list[CodeBlock] = []
    for block in reversed(earlier_blocks):
        uses, defines = _collect_names([block])
        if defines & (used - defined):
            required_blocks.insert(0, block)
            used |= uses
            defined |= defines
    return required_blocks


def _collect_names(blocks: Iterable[CodeBlock]) -> tuple[set[str], set[str]]:
    """Return the names that `blocks` load, and the names that they bind."""
    used, defined = set(), set()
    for node in (node for block in blocks if (tree := parse_python(block.source)) for node in ast.walk(tree)):
        match node:
            case ast.Name(id=name, ctx=ast.Load()):
                used.add(name)
            case ast.Name(id=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                defined.add(name)
            case ast.alias(name=name, asname=alias):
                defined.add(alias or name.partition(".")[0])
    return used, defined


def _join_at_original_lines(blocks: Iterable[CodeBlock]) -> str:
    lines: list[str] = []
    for block in blocks:
        lines += [""] * (block.start - len(lines)) + block.source.split("\n")
    return "\n".join(lines) + "\n"
