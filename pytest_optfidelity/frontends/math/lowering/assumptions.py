"""Lists what the reader inferred and the answer does not state in symbols."""

from collections.abc import Iterable, Iterator

from pytest_optfidelity.frontends.math.document.placement import is_standalone_run
from pytest_optfidelity.frontends.math.document.statements import Statement, StatementRole
from pytest_optfidelity.frontends.math.lowering.ignore_rules import EXPLANATION_RULE, PARAPHRASE_RULE
from pytest_optfidelity.frontends.math.lowering.statements import LoweredStatement
from pytest_optfidelity.frontends.math.parser.nodes import IMPLICIT_RANGE, NumberSet
from pytest_optfidelity.frontends.math.parser.quantifiers import filter_loops
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolTable
from pytest_optfidelity.ir.assumption import Assumption

_DOMAIN_NAMES = {"Z": "integer", "N": "integer", "B": "binary", "R": "continuous"}


def iter_assumptions(lowered: Iterable[LoweredStatement], symbols: SymbolTable) -> Iterator[Assumption]:
    candidate = symbols.candidate
    bindings = [
        (key, f"parameter `{binding.parameter.name}`")
        for key, binding in symbols.bindings.items()
        if key.name != binding.parameter.name
    ]
    bindings += [(key, f"set `{name}`, or its size") for key, name in symbols.sets.bindings.items() if key.name != name]
    for key, target in bindings:
        if key in symbols.binder.uses:
            block = (candidate.definitions.get(key) or candidate.objective_statement).block
            yield Assumption(block.line.first_line_number, f"`{key.name}` is the spec's {target}")
    for statement, rows, ignore_rule in lowered:
        line_number = statement.block.line.first_line_number
        if ignore_rule in (PARAPHRASE_RULE, EXPLANATION_RULE):
            yield Assumption(line_number, f"a formula {ignore_rule}, and is not a constraint")
        elif rows and statement.run is None and statement.is_certain and (reference := statement.bounded_reference):
            yield Assumption(line_number, f"the prose {_describe_domain(statement)} `{reference.key.name}`")
        elif rows and statement.role is StatementRole.INLINE and statement.run and not is_standalone_run(statement.run):
            yield Assumption(line_number, "the formula in this sentence is a constraint")
        elif rows and statement.is_certain and not statement.bounded_reference:
            for loop in filter_loops(statement.quantifier):
                if loop.iterable == IMPLICIT_RANGE and loop.names[0][0] != "#":
                    yield Assumption(
                        line_number, f"`{loop.names[0]}` has no explicit range, and ranges over the complete index set"
                    )


def _describe_domain(statement: Statement) -> str:
    domain = statement.body.children[-1] if statement.body else None
    if isinstance(domain, NumberSet) and domain.letter in _DOMAIN_NAMES:
        return f"gives the {'non-negative ' * bool(domain.modifier)}{_DOMAIN_NAMES[domain.letter]} domain to"
    return "bounds"
