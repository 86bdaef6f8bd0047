"""Lowers the index condition of a declaration such as "x_tk, defined only if t + k <= 5"."""

import re
from collections.abc import Iterator
from itertools import takewhile

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.math.document.blocks import SectionKind
from pytest_optfidelity.frontends.math.lowering.definitions import SymbolLowerer
from pytest_optfidelity.frontends.math.parser.nodes import Conjunction, IndexName, Node, get_relations
from pytest_optfidelity.frontends.math.parser.quantifiers import find_free_indices
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.descriptions import SymbolDescription
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.symbolic_model import SymbolKey

_EXISTENCE_VERB = r"(?:defined|exists?|allowed|created|valid|permitted)"
_EXISTENCE_PHRASE = re.compile(
    rf"(?:\b{_EXISTENCE_VERB} only|\bonly {_EXISTENCE_VERB}|[(,] only) (?:for|if|when|where)\b"
)


def lower_existence_condition(key: SymbolKey, lowerer: SymbolLowerer) -> ir.Definition | None:
    """Return the index condition in the declaration of the variable `key`, or None. Entries that fail it are 0."""
    candidate = lowerer.symbols.candidate
    definition = candidate.definitions.get(key)
    if key.arity < 2 or definition is None or definition.section is SectionKind.CONSTRAINTS:
        return None
    index_names = tuple(index.name for index in definition.reference.children if isinstance(index, IndexName))
    conditions = [
        condition
        for condition in _iter_written_conditions(definition, candidate)
        if len(index_names) == key.arity and set() < set(find_free_indices(condition)) <= set(index_names)
    ]
    for condition in conditions:  # a later one restates the first
        try:
            return ir.Definition(index_names, lowerer.expressions.lower_condition(condition))
        except UnreadableAnswer:
            continue
    if conditions:
        raise definition.block.make_error(
            f"expected values for the symbols in the index condition of `{key.name}`", UnsupportedAnswer
        )
    return None


def _iter_written_conditions(definition: SymbolDescription, candidate: CandidateModel) -> Iterator[Node]:
    """Yield the inequalities that follow a phrase such as "defined only if" in or under the block of `definition`."""
    block = definition.block
    nested_blocks = takewhile(
        lambda other: other.line.indent > block.line.indent, candidate.blocks[block.index + 1 : block.index + 4]
    )
    for run in (run for other in (block, *nested_blocks) for run in other.runs):
        if _EXISTENCE_PHRASE.search(run.prefix_text):
            trees = [candidate.resolver.try_resolve_clause(clause) for clause in run.clauses]
            comparisons = [
                tree
                for tree in trees
                if tree and get_relations(tree) and set(get_relations(tree)) <= {"<", "<=", ">", ">="}
            ]
            if comparisons:
                yield Conjunction(tuple(comparisons))
