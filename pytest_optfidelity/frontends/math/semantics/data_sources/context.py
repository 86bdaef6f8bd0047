"""The state that the steps of binding external data share."""

from collections.abc import Collection
from dataclasses import replace

from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.document.statements import wrap_statements
from pytest_optfidelity.frontends.math.parser.nodes import (
    Cases,
)
from pytest_optfidelity.frontends.math.semantics.candidate_model import CandidateModel
from pytest_optfidelity.frontends.math.semantics.data_sources.matching import (
    TableMatch,
)
from pytest_optfidelity.frontends.math.semantics.roles import (
    collect_needed_formulas,
    collect_uses,
    iter_memberships,
)
from pytest_optfidelity.ir.assumption import Assumption
from pytest_optfidelity.ir.symbolic_model import SymbolKey


class DataContext:
    """The data binding state. `values` is a copy of the candidate's stated values, which each step extends."""

    def __init__(self, candidate: CandidateModel, variables: Collection[SymbolKey]) -> None:
        self.values = replace(
            candidate.values,
            entries=dict(candidate.values.entries),
            formulas=dict(candidate.values.formulas),
            sets={},
            supports={},
            labels={},
            assumptions=[],
        )
        self.candidate, self.variables = replace(candidate, values=self.values), variables
        self.trees = [
            *candidate.trees,
            *wrap_statements(statement for statement in candidate.ambiguous_statements if statement.quantifier),
        ]
        self.formulas = collect_needed_formulas(self.trees, self.values, variables)
        self.uses = collect_uses(self.trees)
        self.memberships = list(iter_memberships(self.trees))
        self.matches: list[TableMatch] = []

    def is_defined(self, key: SymbolKey) -> bool:
        # `c_{i0} = 0` defines some entries only.
        has_formula = any(not isinstance(body, Cases) or body.find_keys() for _, body in self.formulas.get(key, ()))
        return key in self.variables or self.values.has_numbers(key) or has_formula or key in self.values.sets

    def is_external(self, key: SymbolKey) -> bool:
        return any(match.key == key for match in self.matches)

    def get_block(self, key: SymbolKey) -> TextBlock:
        """Return the block that describes `key`, or else the block of the objective."""
        return (self.candidate.definitions.get(key) or self.candidate.objective_statement).block

    def record_assumption(self, key: SymbolKey, text: str) -> None:
        self.values.assumptions.append(Assumption(self.get_block(key).line.first_line_number, f"`{key.name}` {text}"))
