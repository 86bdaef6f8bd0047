"""Determines whether shifted indices, such as `t - 1`, wrap around at the endpoints of their index sets."""

import re

from pytest_optfidelity.frontends.math.parser.nodes import Add, Number
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.prose_subsets import NEGATION
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable
from pytest_optfidelity.ir.symbolic_model import SymbolKey

_CYCLIC_WORD = re.compile(r"\b(?:cyclic\w*|circular\w*|wrap\w*|modulo)\b")
_INDEX_WORD = re.compile(r"\b(?:ind[ei]|subscript)")


def declares_cyclic_indices(candidate: CandidateModel, requires_index_word: bool = True) -> bool:
    texts = (candidate.blocks[index].text for index in candidate.block_range)
    return any(
        _CYCLIC_WORD.search(text)
        and (not requires_index_word or _INDEX_WORD.search(text))
        and not NEGATION.search(text)
        for text in texts
    )


def find_cyclic_axes(symbols: SymbolTable) -> dict[tuple[SymbolKey, int], range]:
    """Return the member range of each variable axis that is consecutive, has a shifted index and is declared cyclic."""
    axes = {}
    for (key, position), members in symbols.variable_axes.items():
        indices = [reference.children[position] for reference, _ in symbols.binder.uses[key]]
        numbers = sorted(member for member in members if isinstance(member, int))
        # An entry outside the set, as in `x_0 = x_4`, states the wrap-around explicitly.
        has_extra_entry = any(isinstance(index, Number) and index.value not in numbers for index in indices)
        if (
            len(numbers) == len(members) == numbers[-1] - numbers[0] + 1
            and not has_extra_entry
            and any(isinstance(index, Add) for index in indices)
        ):
            axes[key, position] = range(numbers[0], numbers[-1] + 1)
    return axes if axes and declares_cyclic_indices(symbols.candidate, requires_index_word=False) else {}
