"""Checks that every possible constraint inside the model has a lowered statement."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from pytest_optfidelity.errors import AmbiguousAnswer, UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind, TextBlock
from pytest_optfidelity.frontends.math.document.placement import CORRECTION_PHRASE, RESTATEMENT_PHRASE
from pytest_optfidelity.frontends.math.document.statements import StatementRole
from pytest_optfidelity.frontends.math.lexer.tokens import LineMarker, TokenKind
from pytest_optfidelity.frontends.math.lowering.statements import LoweredStatement
from pytest_optfidelity.frontends.math.parser.nodes import Add, Aggregate, Multiply, NumberSet, Symbol, find_numbers
from pytest_optfidelity.frontends.math.parser.sentences import FORMULA_PLACEHOLDER
from pytest_optfidelity.frontends.math.parser.symbol_splitter import get_base_name
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.prose_domains import parse_domain_phrase
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable

MAX_PREAMBLE_DISTANCE = 4
_LIMIT_PHRASE = re.compile(
    r"\b(?:at (?:most|least)|(?:cannot|can't|not) exceed|no (?:more|less|fewer) than|(?:less"
    r"|greater|more|fewer) than|between|exactly"
    r"|(?:a )?multiples? of|divisible by|limited to(?= \d)|(?:even|odd)$)\b"
)
_OMISSION_PHRASE = re.compile(
    r"(?:^|[§,(.] )(?:and )?"
    r"(?:(?:similarly|likewise|analogously|(?:the )?same|similar constraints(?: \w+)?) (?:for|to)\b"
    r"|so on\b)|§ ,? ?etc\b"
)
_EXAMPLE_WORD = re.compile(r"\b(?:e\.g|examples?|for instance)\b")
_CALLBACK_WORD = re.compile(r"\b(?:lazy|lazily|callbacks?)\b")
_PROHIBITION = re.compile(r"\b(?:cannot|can't|(?:must|may) not)\b")
_WITHDRAWAL_PHRASE = re.compile(r"(?<!if )\bwe (?:drop|remove|discard|delete) (?:it|this|that|constraints? \W*\d)")
_PARTIAL_SUBJECT = re.compile(
    r"\b(?:(?<=variables )(?:except|but|other than|apart from)|except(?= (?:for )?§)|the (?:former|latter)"
    r"|(?:the others|the rest|(?:other|remaining) variables)(?= (?:are|must be) (?!continuous|real|free)))\b"
)
_MODAL_VERB = re.compile(
    r"\b(?:must|may|can|cannot|can't|should|shall|has to|have to|needs? to|required?"
    r"|^in addition|^additionally|^finally|^also)\b"
)
_EXPLANATION_WORD = re.compile(
    r"\b(?:this|these|ensur\w+|already|implied|implicit\w*|enforc\w+|handled"
    r"|captured|covered|note|above|below|guarantee\w*"
    r"|no (?:separate|extra|additional|explicit)|constraints? \(|model|formulation|optimal|solution)\b"
)
_NUMBER_WORDS = {word: value for value, word in enumerate("two three four five six seven eight nine ten".split(), 2)}  # noqa: SIM905


def check_coverage(lowered: Sequence[LoweredStatement], symbols: SymbolTable) -> None:
    candidate = symbols.candidate
    row_blocks = {entry.statement.block.index for entry in lowered if entry.rows}
    first_index = min(
        candidate.objective_statement.block.index,
        *(
            entry.statement.block.index
            for entry in lowered
            if entry.rows and entry.statement.role is StatementRole.STANDALONE
        ),
        len(candidate.blocks),
    )
    blocks = [
        block for block in candidate.blocks[first_index : candidate.block_range.stop] if not block.is_outside_model
    ]
    _check_unit_words(blocks, candidate)
    _check_objective_terms(candidate)
    _check_domain_exceptions(candidate)
    checker = _ProseChecker(candidate, row_blocks)
    variable_names = {get_base_name(key) for key in symbols.variables}
    for block in blocks:
        is_withdrawal = _WITHDRAWAL_PHRASE.search(block.text) and not re.search("redundant|implied", block.text)
        if is_withdrawal or (CORRECTION_PHRASE.search(block.text) and _has_later_formula(block, candidate.blocks)):
            raise block.make_error(
                "expected the final model, found a correction to an earlier formula", AmbiguousAnswer
            )
        if block.section is SectionKind.CONSTRAINTS and _omits_rows(block, candidate.blocks, row_blocks):
            raise block.make_error(
                "expected every constraint in symbols, found an ellipsis or a reference to similar constraints",
                UnsupportedAnswer,
            )
        if block.index in row_blocks or block.section in (SectionKind.PARAMETERS, SectionKind.VARIABLES):
            continue
        if block.index not in candidate.statement_blocks:
            _check_unparsed_row(block, variable_names)
        if block.index not in candidate.objective_blocks and checker.is_prose_constraint(block):
            raise block.make_error("expected a formula, found a constraint in words", UnsupportedAnswer)


def _has_later_formula(block: TextBlock, blocks: Sequence[TextBlock]) -> bool:
    return any(
        clause.is_comparison
        for other in blocks[block.index : block.index + MAX_PREAMBLE_DISTANCE]
        for clause in other.clauses
    )


def _omits_rows(block: TextBlock, blocks: Sequence[TextBlock], row_blocks: Collection[int]) -> bool:
    """Return whether `block` has an ellipsis or "and so on" in place of rows, other than in a list of examples."""
    tokens = block.line.tokens
    is_ellipsis = tokens[0].text in ("\\vdots", "⋮") or (
        tokens[0].kind is TokenKind.ELLIPSIS and block.index not in row_blocks
    )
    match = _OMISSION_PHRASE.search(block.text) if not is_ellipsis else None
    if not is_ellipsis and (
        match is None
        or block.text.endswith(":")
        or (FORMULA_PLACEHOLDER in block.text[match.end() :] and block.runs[-1].clauses[-1].is_comparison)
    ):
        return False
    preceding_blocks = blocks[max(block.index - MAX_PREAMBLE_DISTANCE, 0) : block.index + 1]
    return any(other.index in row_blocks for other in preceding_blocks) and not any(
        _EXAMPLE_WORD.search(other.text) or RESTATEMENT_PHRASE.search(other.text) for other in preceding_blocks
    )


def _check_objective_terms(candidate: CandidateModel) -> None:
    """Raise `AmbiguousAnswer` if the objective is the first of several listed expressions, such as revenue and cost."""
    block = candidate.objective_statement.block
    for other in candidate.blocks[block.index + 1 : block.index + 2] if block.is_list_item and block.title else ():
        if (
            _is_sibling_item(other, block)
            and other.index not in candidate.statement_blocks
            and not re.search(r"\bm(?:ax|in)", block.text)
            and any(
                isinstance(clause.node, Add | Aggregate | Multiply) and clause.node.find_all(Symbol)
                for clause in other.clauses
            )
        ):
            raise other.make_error("expected one objective expression, found a list of terms", AmbiguousAnswer)


def _check_domain_exceptions(candidate: CandidateModel) -> None:
    """Raise `UnsupportedAnswer` if a domain in the prose of `candidate` applies to only a subset of the variables."""
    for block in candidate.blocks[candidate.block_range.start : candidate.block_range.stop]:
        for sentence in (
            block.sentences if not block.is_outside_model and block.section is not SectionKind.PARAMETERS else ()
        ):
            match = _PARTIAL_SUBJECT.search(sentence.text)
            if match and (domain := parse_domain_phrase(sentence.text)) and domain != NumberSet("R"):
                raise block.make_error(
                    f"expected the domains in symbols, found `{match[0]}` in a sentence", UnsupportedAnswer
                )


def _check_unit_words(blocks: Sequence[TextBlock], candidate: CandidateModel) -> None:
    """Raise `UnreadableAnswer` if a word that `blocks` use as a unit is the name of a declared variable."""
    listed_words = {
        block.title
        for block in candidate.blocks
        if block.section is SectionKind.VARIABLES and block.text.startswith(f"{block.title} : ")
    }
    for block in blocks if listed_words else ():
        for run in block.runs:
            last_clause = run.clauses[-1]
            if (
                run.following_text in listed_words
                and last_clause.is_comparison
                and last_clause.tokens[-1].kind is TokenKind.NUMBER
            ):
                raise block.make_error(f"expected `*` before `{run.following_text}`", UnreadableAnswer)


def _check_unparsed_row(block: TextBlock, variable_names: Collection[str]) -> None:
    """Raise `UnreadableAnswer` if `block` has an unparsed inequality or comparison that uses `variable_names`."""
    clauses = [
        clause
        for clause in block.clauses
        if any(
            token.kind is TokenKind.NAME and token.text.rstrip("0123456789") in variable_names
            for token in clause.tokens
        )
    ]
    if not clauses or block.text.endswith(":") or block.is_heading:
        return
    if block.section is SectionKind.CONSTRAINTS and any(
        clause.is_comparison and token.text in ("<=", ">=") for clause in clauses for token in clause.tokens
    ):
        raise block.make_error(
            "expected a constraint or an index range, found an inequality that is neither", UnreadableAnswer
        )
    has_terms = any(
        not clause.is_parenthetical
        and (isinstance(clause.node, Add | Aggregate) or clause.node is None)
        and len(clause.tokens) > 2
        for clause in clauses
    )
    text = block.text.removeprefix(f"{block.title} : ")
    if has_terms and re.search(r"^(?:\|[^§]*)?\S{0,10} ?§ (?:\S+ ){0,3}= |^§ = (?:\w+ ){1,6}§$", text):
        raise block.make_error("expected one comparison in symbols, found words between the operands", UnreadableAnswer)


class _ProseChecker:
    def __init__(self, candidate: CandidateModel, row_blocks: Collection[int]) -> None:
        self._candidate, self._blocks, self._row_blocks = candidate, candidate.blocks, row_blocks

    def is_prose_constraint(self, block: TextBlock) -> bool:
        """Return whether `block` states a constraint in prose that no adjacent formula expresses."""
        if block.is_list_item and block.section is SectionKind.CONSTRAINTS and _CALLBACK_WORD.search(block.text):
            return not self._introduces_row(block) and self._is_only_item_without_row(block)
        has_limit = _LIMIT_PHRASE.search(block.text) or (block.is_list_item and _PROHIBITION.search(block.text))
        if block.cells or block.is_heading or not has_limit or self._introduces_row(block):
            return False
        if re.match(rf"§ (?:is|must be|should be|must) {_LIMIT_PHRASE.pattern}", block.text):
            return True
        if _EXPLANATION_WORD.search(block.text) or any(clause.is_comparison for clause in block.clauses):
            return False
        if block.is_list_item:
            return block.section is SectionKind.CONSTRAINTS and self._is_only_item_without_row(block)
        return (
            block.is_paragraph and bool(_MODAL_VERB.search(block.text)) and self._has_number_absent_from_formulas(block)
        )

    def _introduces_row(self, block: TextBlock) -> bool:
        for other in self._blocks[block.index + 1 : block.index + 1 + MAX_PREAMBLE_DISTANCE]:
            if block.is_list_item and _is_sibling_item(other, block):
                return False
            if other.index in self._row_blocks:
                return True
        return False

    def _is_only_item_without_row(self, item: TextBlock) -> bool:
        """Return whether `item` neither has nor labels a row, while about half or more of its list's items have one."""
        block_range = self._candidate.block_range
        starts = [index for index in block_range if _is_sibling_item(self._blocks[index], item)]
        has_row = {
            start: any(index in self._row_blocks for index in range(start, end))
            for start, end in pairwise([*starts, block_range.stop])
        }
        neighbors = [
            block for block in self._blocks[item.index - 1 : item.index + 2] if block.index in self._row_blocks
        ]
        is_caption = item.line.marker is LineMarker.BULLET and any(
            block.line.marker is LineMarker.BULLET and not block.title for block in neighbors
        )
        is_nested = item.line.indent > 0 and any(block.line.indent < item.line.indent for block in neighbors)
        if has_row[item.index] or is_nested or (is_caption and not self._has_number_absent_from_formulas(item)):
            return False
        return sum(has_row.values()) > len(starts) / 2 - 1 >= 0 and any(has_row[start] for start in starts[:-1])

    def _has_number_absent_from_formulas(self, block: TextBlock) -> bool:
        """Return whether `block` has a number that occurs in no formula of the model."""
        formula_numbers = {
            round(number * scale, 6)
            for tree in self._candidate.trees
            for number in find_numbers(tree)
            for scale in (1, 100)
        }
        formula_numbers.update(
            value for entries in self._candidate.values.entries.values() for value in entries.values()
        )
        numbers = {
            _NUMBER_WORDS.get(word) or float(word)
            for word in block.text.split()
            if word in _NUMBER_WORDS or re.fullmatch(r"\d+(?:\.\d+)?", word)
        }
        return bool(numbers - formula_numbers - {0, 1})


def _is_sibling_item(block: TextBlock, item: TextBlock) -> bool:
    return (block.section, block.line.marker, block.line.indent) == (item.section, item.line.marker, item.line.indent)
