"""Lowers a set membership of a variable to a domain, bounds or a disjunction of values."""

import math
import re
from collections.abc import Callable, Sequence

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.parser.nodes import (
    ListLiteral,
    Node,
    Number,
    NumberSet,
    Power,
    Range,
    SetOperation,
    TupleLiteral,
    find_numbers,
)
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.sparse_model import Domain

_DOMAINS_BY_LETTER = {"Z": Domain.INTEGER, "N": Domain.INTEGER, "B": Domain.BINARY, "R": Domain.CONTINUOUS}
_ZERO = ir.make_number(0)


def lower_membership(variable: ir.Node, collection: Node, lower_term: Callable[[Node], ir.Node]) -> list[ir.Node]:
    """Return the IR statements for `variable in collection`. `lower_term` lowers a bound or a value."""
    match collection:
        case Power((base, _)):
            return lower_membership(variable, base, lower_term)
        case NumberSet(letter, modifier) if letter in (*_DOMAINS_BY_LETTER, ""):
            return _lower_number_set(variable, letter, modifier)
        case SetOperation(operands, "intersection"):
            return [statement for operand in operands for statement in lower_membership(variable, operand, lower_term)]
        case SetOperation((ListLiteral((Number(0),)), other) | (other, ListLiteral((Number(0),))), "union"):
            if isinstance(other, NumberSet):
                return _lower_number_set(variable, other.letter, "+")
            nonzero_case = ir.Node("all", tuple(lower_membership(variable, other, lower_term)))
            return [ir.Node("or", (ir.make_comparison(variable, "=", _ZERO), nonzero_case))]
        case ListLiteral(members, "{}"):
            return _lower_value_list(variable, members, lower_term)
        case ListLiteral((lower, upper)) | TupleLiteral((lower, upper)) | Range((lower, upper)):
            endpoints = ((">=", lower), ("<=", upper))
            bounds = [
                ir.make_comparison(variable, relation, lower_term(endpoint))
                for relation, endpoint in endpoints
                if math.inf not in find_numbers(endpoint)
            ]
            return (
                [ir.Node("domain", (variable,), Domain.INTEGER), *bounds] if isinstance(collection, Range) else bounds
            )
    raise UnreadableAnswer(f"expected {{0, 1}}, an interval, Z or R as the domain of `{variable.value.name}`")


def _lower_number_set(variable: ir.Node, letter: str, modifier: str) -> list[ir.Node]:
    statements = [ir.Node("domain", (variable,), _DOMAINS_BY_LETTER[letter])] if letter else []
    if bound := re.search(r"(>=|<=|>|<)(-?\d+(?:\.\d+)?)", modifier):
        return [*statements, ir.make_comparison(variable, bound[1], ir.make_number(float(bound[2])))]
    if "++" in modifier or "-" in modifier:
        return [*statements, ir.make_comparison(variable, ">" if "++" in modifier else "<=", _ZERO)]
    is_nonnegative = letter == "N" or "+" in modifier or ">=" in modifier
    return [*statements, ir.make_comparison(variable, ">=", _ZERO)] if is_nonnegative else statements


def _lower_value_list(
    variable: ir.Node, members: Sequence[Node], lower_term: Callable[[Node], ir.Node]
) -> list[ir.Node]:
    values = [member.value for member in members if isinstance(member, Number)]
    if sorted(values) == [0, 1] and len(members) == 2:
        return [ir.Node("domain", (variable,), Domain.BINARY)]
    if values and values[0] % 1 == 0 and values == [values[0] + offset for offset in range(len(members))]:
        return lower_membership(variable, Range((members[0], members[-1])), lower_term)
    return [ir.Node("or", tuple(ir.make_comparison(variable, "=", lower_term(member)) for member in members))]
