"""Infers a description for an undescribed parameter from its use as a bound or from its only formula's label."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from pytest_optfidelity.frontends.math.document.statements import Statement
from pytest_optfidelity.frontends.math.parser.nodes import Aggregate, Comparison, Multiply, Node, Reference
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.descriptions import SymbolDescription
from pytest_optfidelity.ir.symbolic_model import SymbolKey

LOWER_BOUND_TEXT, UPPER_BOUND_TEXT = "lower bound", "upper bound"


def add_implied_descriptions(candidate: CandidateModel, variables: Collection[SymbolKey]) -> CandidateModel:
    formulas = [
        (candidate.objective_statement, candidate.objective),
        *((statement, statement.body) for statement in candidate.statements if statement.body),
    ]
    use_counts = Counter(key for _, body in formulas for key in set(body.find_keys()))
    definitions = dict(candidate.definitions)
    for statement, body in formulas:
        labeled = [
            (reference, _get_label(statement, candidate)) for reference in _find_only_coefficient(body, variables)
        ]
        for reference, text in (*_iter_bounds(body, variables), *labeled):
            definition = candidate.definitions.get(reference.key)
            is_bound = text in (LOWER_BOUND_TEXT, UPPER_BOUND_TEXT)
            if (is_bound or use_counts[reference.key] == 1) and not (definition and definition.is_definition):
                text = f"{definition.text} {text}" if definition and reference.children else text
                definitions[reference.key] = SymbolDescription(
                    reference, text, text, False, statement.block, reference, ""
                )
    return replace(candidate, definitions=definitions)


def _iter_bounds(body: Node, variables: Collection[SymbolKey]) -> Iterator[tuple[Reference, str]]:
    """Yield each parameter bound of a variable in the two-sided inequality `body`, with its description."""
    match body:
        case Comparison((lower, Reference(_, key), upper), ("<=", "<=")) if key in variables:
            for limit, text in (lower, LOWER_BOUND_TEXT), (upper, UPPER_BOUND_TEXT):
                if isinstance(limit, Reference) and limit.key not in variables:
                    yield limit, text


def _find_only_coefficient(body: Node, variables: Collection[SymbolKey]) -> list[Reference]:
    """Return the indexed parameter that is a factor inside the aggregates of `body`, if there is exactly one."""
    factors = {
        factor.key: factor
        for aggregate in body.find_all(Aggregate)
        for product in aggregate.body.find_all(Multiply)
        for factor in product.children
        if isinstance(factor, Reference) and factor.children and factor.key not in variables
    }
    return list(factors.values()) if len(factors) == 1 else []


def _get_label(statement: Statement, candidate: CandidateModel) -> str:
    """Return the text adjacent to `statement`, or else the title of the preceding block."""
    block = statement.block
    previous = candidate.blocks[block.index - 1]
    has_words = any(len(word) > 3 and not word.endswith("imize") for word in block.text.split())
    return block.text if has_words else previous.title if block.index and not previous.clauses else ""
