"""Lowers resolved syntax trees to IR nodes, given the role of each symbol."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_optfidelity.errors import UnreadableAnswer, UnsupportedAnswer
from pytest_optfidelity.frontends.math.lexer.notation import NUMBER_SET_LETTERS, NUMBER_SET_WORDS
from pytest_optfidelity.frontends.math.lowering.domains import lower_membership
from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Add,
    Aggregate,
    Call,
    Cases,
    Comparison,
    Conjunction,
    Disjunction,
    DistinctIndices,
    Dots,
    ExcludeEndpoint,
    Implication,
    IndexName,
    Label,
    ListLiteral,
    LogicalNot,
    Loop,
    Multiply,
    Negate,
    Node,
    Number,
    NumberSet,
    Power,
    Range,
    Reciprocal,
    Reference,
    SetOperation,
    SharedCondition,
    Subsets,
    TupleLiteral,
    get_literal_member,
    get_relations,
    make_comparison,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import find_free_indices
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolRole
from pytest_optfidelity.ir import symbolic_model as ir
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.sparse_model import Source
from pytest_optfidelity.ir.symbolic_model import SymbolKey

_IR_OPERATORS: dict[type[Node], str] = {
    Add: "add", Multiply: "mul", Negate: "neg", Reciprocal: "inv", Power: "pow", Range: "span", TupleLiteral: "tuple",
    ListLiteral: "list", Conjunction: "all", Disjunction: "or", LogicalNot: "not",
}  # fmt: skip


class UndefinedSymbolError(UnreadableAnswer):
    """The symbol `key` is not a variable, a parameter, a set or a big-M constant."""

    key: SymbolKey


class MissingDataError(UndefinedSymbolError, UnsupportedAnswer):
    """A symbol is described as data, and no source has its values."""


@dataclass(frozen=True)
class ExpressionLowerer:
    roles: Mapping[SymbolKey, SymbolRole]
    # Returns the range of an index that has none, from its name and the tree that uses it.
    infer_range: Callable[[str, Node], ir.Node]
    # The members of the sets that are listed.
    member_labels: Collection[Member] = ()
    # The members of each axis of a variable whose shifted indices wrap around.
    cyclic_axes: Mapping[tuple[SymbolKey, int], range] = field(default_factory=dict)

    def lower_objective(self, tree: Node, source: Source) -> ir.Statement:
        if free_indices := find_free_indices(tree):
            raise UnreadableAnswer(f"expected a sum over `{free_indices[0]}`, which is a free index in the objective")
        return ir.Statement(self.lower_term(tree), (), source)

    def lower_statement(self, body: Node, quantifier: Sequence[Node], source: Source) -> list[ir.Statement]:
        if isinstance(body, Implication) and body.connectives == ("if",) and not self.has_variable(body.children[0]):
            body, quantifier = body.children[1], (*quantifier, body.children[0])
        loops = self._lower_quantifier(quantifier, body)
        return [ir.Statement(part, loops, source) for part in self._iter_conjuncts(body)]

    def has_variable(self, tree: Node) -> bool:
        return any(self.roles.get(key) is SymbolRole.VARIABLE for key in tree.find_keys())

    def _iter_conjuncts(self, body: Node) -> Iterator[ir.Node]:
        match body:
            case Conjunction(parts):
                yield from itertools.chain.from_iterable(map(self._iter_conjuncts, parts))
            case Implication():
                yield from self._iter_implications(body)
            case Disjunction() if values := _get_alternative_values(body):
                yield from self._iter_conjuncts(
                    make_comparison(body.children[0].children[0], "in", ListLiteral(values))
                )
            case Comparison(
                (TupleLiteral(members), Power((NumberSet() | ListLiteral() as domain, _)) | (NumberSet() as domain)),
                ("in",),
            ):
                yield from self._iter_conjuncts(
                    Conjunction(tuple(make_comparison(member, "in", domain) for member in members))
                )
            case Comparison((member, collection), ("in",)):
                if (variable := self.lower_term(member)).op != "variable":
                    raise UnreadableAnswer("expected a variable before `in`")
                yield from lower_membership(variable, self._convert_number_sets(collection), self.lower_term)
            case Comparison():
                yield from self._iter_comparison_pairs(body)
            case _:
                yield self.lower_term(body)

    def _iter_comparison_pairs(self, comparison: Comparison) -> Iterator[ir.Node]:
        """Yield the lowered comparison of each adjacent operand pair of `comparison` that contains a variable."""
        operands, relations = comparison.children, comparison.relations
        link_count = relations.index("approx") if "approx" in relations[1:] else len(relations)
        for left, relation, right in zip(operands, relations[:link_count], operands[1:], strict=False):
            link = make_comparison(left, relation, right)
            if (
                relation == "="
                and len(set(relations)) > 1
                and all(side.find_all(Call) for side in (left, right))
                and set(left.find_keys()) == set(right.find_keys())
            ):
                continue  # the identity in `|2x - 4y| = 2|x - 2y| <= 5`
            if relation == "in":
                yield from self._iter_conjuncts(
                    make_comparison(next(filter(self.has_variable, operands), left), "in", right)
                )
            elif (bounded := _split_absolute_value(link)) and self.has_variable(bounded[0].children[0]):
                yield from map(self.lower_term, bounded)
            elif Number(math.inf) not in (left, right, *left.children, *right.children):
                lowered = self.lower_term(link)
                yield from [lowered] * self.has_variable(link)

    def _iter_implications(self, implication: Implication) -> Iterator[ir.Node]:
        premise, conclusion = implication.children[:2]
        premise_variables, conclusion_variables = (
            set(filter(self.has_variable, side.find_all(Reference))) for side in (premise, conclusion)
        )
        is_indicator = len(premise_variables) == 1 and (
            premise_variables != conclusion_variables or get_relations(premise)[:1] in ((">",), ("!=",))
        )
        is_derivation = not premise_variables or not conclusion_variables or premise_variables == conclusion_variables
        if (
            is_derivation
            and not (is_indicator and conclusion_variables)
            and implication.connectives[0] not in ("then", "if")
        ):
            yield from self._iter_conjuncts(premise if premise_variables else conclusion)
        elif len(implication.children) > 2 or not premise_variables:
            raise UnreadableAnswer(
                f"expected one premise with a variable and one conclusion around `{implication.connectives[0]}`"
            )
        else:
            sides = self.lower_term(premise), self.lower_term(conclusion)
            yield ir.Node("implies", sides)
            if implication.connectives == ("<=>",):
                yield ir.Node("implies", sides[::-1])

    def _convert_number_sets(self, tree: Node) -> Node:
        """Replace each undefined reference in `tree` that names a number set (`R_+`, `Integers`) with a `NumberSet`."""
        if isinstance(tree, Reference) and tree.key not in self.roles:
            name, _, modifier = tree.key.name.replace("^", "_").partition("_")
            if letter := NUMBER_SET_LETTERS.get(name) or NUMBER_SET_WORDS.get(name.lower().removesuffix("s")):
                return NumberSet(letter, modifier + (">=0" if tree.children else ""))
        return (
            tree.replace_children(map(self._convert_number_sets, tree.children))
            if isinstance(tree, Power | SetOperation)
            else tree
        )

    def lower_term(self, tree: Node) -> ir.Node:
        match tree:
            case Number(value):
                return ir.Node("number", (), value)
            case Reference(indices, key):
                role = self._get_role(key)
                if self.cyclic_axes:
                    indices = tuple(
                        _wrap_index(index, self.cyclic_axes.get((key, position)))
                        for position, index in enumerate(indices)
                    )
                if role is SymbolRole.SET:
                    return ir.Node("call", (self.lower_collection(tree),), "len")
                return (
                    ir.Node("big_m")
                    if role is SymbolRole.BIG_M
                    else ir.Node(role.value, tuple(map(self._lower_member, indices)), key)
                )
            case IndexName(name):
                return ir.Node("index", (), name)
            case Comparison(operands, relations):
                return ir.Node("chain", tuple(map(self.lower_term, operands)), relations)
            case Label(text):
                is_size = (
                    self.roles.get(SymbolKey(text)) in (SymbolRole.SET, SymbolRole.PARAMETER)
                    and text not in self.member_labels
                )
                return (
                    self.lower_term(Reference((), SymbolKey(text))) if is_size else ir.Node("label", (), text)
                )  # the `N` of `x_N`
            case Call(arguments, function):
                if arguments and (function == "len" or (function == "abs" and self._is_set(arguments[0]))):
                    return ir.Node("call", (self.lower_collection(arguments[0]),), "len")
                if function == "indicator":
                    condition = self.lower_condition(Conjunction(arguments))
                    return ir.Node("cases", (condition, ir.make_number(1), ir.Node("all"), ir.make_number(0)))
                if function == "norm":
                    raise UnsupportedAnswer("expected one parameter vector as the argument of the norm `||...||`")
                return ir.Node("call", tuple(map(self.lower_term, arguments)), function)
            case Aggregate():
                return self._lower_aggregate(tree)
            case ListLiteral((item,)):
                return self.lower_term(item)
            case Cases(parts):
                return ir.Node(
                    "cases",
                    tuple(
                        self._lower_member(part) if index % 2 else self.lower_condition(part)
                        for index, part in enumerate(parts)
                    ),
                )
            case Dots():
                raise UnreadableAnswer("expected an indexed term before and after `...`")
        if type(tree) not in _IR_OPERATORS:
            raise UnreadableAnswer("expected an arithmetic expression, found a set or a logical formula")
        return ir.Node(_IR_OPERATORS[type(tree)], tuple(map(self.lower_term, tree.children)))

    def _lower_aggregate(self, aggregate: Aggregate) -> ir.Node:
        if aggregate.function in ("max", "min") and not aggregate.quantifier and self._is_set(aggregate.body):
            return _make_endpoint(self.lower_collection(aggregate.body), aggregate.function)
        body = self._lower_member(aggregate.body) if aggregate.function == "set" else self.lower_term(aggregate.body)
        return ir.Node(
            "aggregate", (body, *self._lower_quantifier(aggregate.quantifier, aggregate.body)), aggregate.function
        )

    def lower_collection(self, tree: Node) -> ir.Node:
        match tree:
            case Reference(indices, key) if self._get_role(key) is SymbolRole.SET:
                return ir.Node("set", tuple(map(self._lower_member, indices)), key)
            case Reference():
                return ir.Node("span", (ir.make_number(1), self.lower_term(tree)))
            case ListLiteral(limits, "[]") if len(limits) <= 2 and not tree.find_all(TupleLiteral):
                return self.lower_term(Range(limits if len(limits) == 2 else (Number(1.0), *limits)))
            case ListLiteral(members):
                return ir.Node("list", tuple(map(self._lower_listed_member, members)))
            case (
                Add((left, Negate((right,))))
                | Multiply((left, Reciprocal((right,))))
                | Multiply((left, ListLiteral() | IndexName() as right))
            ):
                # LaTeX reads the backslash of `N \ S` as a space, and some answers write `N / {1}`.
                return self.lower_collection(SetOperation((left, right), "minus"))
            case Multiply((_, _) as operands):
                return self.lower_collection(SetOperation(operands, "times"))
            case Power((base, Number(2))):
                return self.lower_collection(SetOperation((base, base), "times"))
            case SetOperation(operands, set_operator):
                return ir.Node("setop", tuple(map(self.lower_collection, operands)), set_operator)
            case Cases(parts):
                return ir.Node(
                    "cases",
                    tuple(
                        self.lower_collection(part) if index % 2 else self.lower_condition(part)
                        for index, part in enumerate(parts)
                    ),
                )
            case Subsets(operands, relation):
                return ir.Node("subsets", tuple(map(self.lower_collection, operands)), relation)
            case Number() | Call() | IndexName() if not _is_subset_index(tree):
                return ir.Node("list", (self.lower_term(tree),))
        return self.lower_term(tree)

    def _lower_listed_member(self, tree: Node) -> ir.Node:
        if isinstance(tree, Reference) and self.roles.get(tree.key) is SymbolRole.VARIABLE:
            return ir.Node("label", (), get_literal_member(tree) or tree.key.name)
        return self._lower_member(tree)

    def _lower_member(self, tree: Node) -> ir.Node:
        """Lower an index expression, in which a name that is a listed member or has no role is a label."""
        if isinstance(tree, Reference) and (member := get_literal_member(tree)) is not None:
            if member in self.member_labels and self.roles.get(tree.key) is not SymbolRole.PARAMETER:
                return ir.Node("label", (), member)
            if tree.key not in self.roles and not (
                self.member_labels and str(member).islower() and len(str(member)) == 1
            ):
                return ir.Node("label", (), member)
        if isinstance(tree, TupleLiteral):
            return ir.Node("tuple", tuple(map(self._lower_member, tree.children)))
        return self.lower_term(tree)

    def _lower_quantifier(self, quantifier: Sequence[Node], body: Node) -> tuple[ir.Node, ...]:
        nodes: list[ir.Node] = []
        ranges: dict[Node, ir.Node] = {}
        for node in quantifier:
            match node:
                case Loop((iterable, *_), names):
                    lowered = (
                        self.infer_range(names[0], body)
                        if iterable == IMPLICIT_RANGE
                        else self.lower_collection(iterable)
                    )
                    ranges[IndexName(names[0])] = lowered
                    nodes.append(ir.Node("for", (lowered,), names))
                case ExcludeEndpoint((index,), endpoint) if index in ranges:
                    nodes.append(
                        ir.make_comparison(self.lower_term(index), "!=", _make_endpoint(ranges[index], endpoint))
                    )
                case SharedCondition((condition,), other_index):
                    if _share_axis(condition.children[0], IndexName(other_index), body):
                        nodes.append(self.lower_condition(condition))
                case DistinctIndices((first, second)):
                    if ranges.get(first) == ranges.get(second):
                        nodes.append(self.lower_term(make_comparison(first, "!=", second)))
                case _:
                    nodes.append(self.lower_condition(node))
        return tuple(nodes)

    def lower_condition(self, tree: Node) -> ir.Node:
        if isinstance(tree, Conjunction | Disjunction | LogicalNot):
            return ir.Node(_IR_OPERATORS[type(tree)], tuple(map(self.lower_condition, tree.children)))
        if not isinstance(tree, Comparison) or self.has_variable(tree):
            names = [key.name for key in tree.find_keys() if self.roles.get(key) is SymbolRole.VARIABLE]
            found = f"variable `{names[0]}`" if names else "an expression without a relation"
            raise UnreadableAnswer(f"expected a condition on indices and parameters, found {found}")
        operands = []
        for relation, operand in zip(("", *tree.relations), tree.children, strict=True):
            is_collection = (
                relation in ("in", "notin")
                or isinstance(operand, ListLiteral)
                or (relation == "!=" and _is_subset_index(tree.children[0]))
            )
            operands.append(self.lower_collection(operand) if is_collection else self._lower_member(operand))
        return ir.Node("chain", tuple(operands), tree.relations)

    def _is_set(self, tree: Node) -> bool:
        return (
            isinstance(tree, SetOperation)
            or _is_subset_index(tree)
            or (isinstance(tree, Reference) and self.roles.get(tree.key) is SymbolRole.SET)
        )

    def _get_role(self, key: SymbolKey) -> SymbolRole:
        if key in self.roles:
            return self.roles[key]
        if other := next((other for other in self.roles if other.name == key.name), None):
            raise UnreadableAnswer(
                f"`{key.name}` has an index count of {key.arity} on this line, and of {other.arity} on another line"
            )
        error = UndefinedSymbolError(f"`{key.name}` is not defined, or has no value")
        error.key = key
        raise error


def _share_axis(first: Node, second: Node, body: Node) -> bool:
    """Return whether the indices `first` and `second` index the same axis of one symbol in `body`."""
    first_axes, second_axes = (
        {
            (reference.key, reference.children.index(index))
            for reference in body.find_all(Reference)
            if index in reference.children
        }
        for index in (first, second)
    )
    return not first_axes.isdisjoint(second_axes)


def _is_subset_index(tree: Node) -> bool:
    return isinstance(tree, IndexName) and tree.name[0].isupper()


def _wrap_index(index: Node, members: range | None) -> Node:
    if members is None or not isinstance(index, Add):
        return index
    offset = Add((index, Number(-members.start)))
    return Add((Call((offset, Number(len(members))), "mod"), Number(members.start)))


def _make_endpoint(collection: ir.Node, endpoint: str) -> ir.Node:
    """Return the first (`min`) or the last (`max`) member of `collection`."""
    return ir.Node(
        "aggregate", (ir.Node("index", (), "#member"), ir.Node("for", (collection,), ("#member",))), endpoint
    )


def _get_alternative_values(disjunction: Disjunction) -> tuple[Node, ...]:
    """Return the numbers that `disjunction` allows for one symbol (`x = 0 or 1`), or an empty tuple."""
    first = disjunction.children[0]
    if get_relations(first) != ("=",) or not isinstance(first.children[0], Reference):
        return ()
    values = tuple(
        choice.children[1] if get_relations(choice) == ("=",) and choice.children[0] == first.children[0] else choice
        for choice in disjunction.children
    )
    return values if all(isinstance(value, Number) for value in values) else ()


def _split_absolute_value(link: Comparison) -> tuple[Comparison, ...]:
    """Return `e <= b` and `-e <= b` if `link` is equivalent to `|e| <= b`, or else an empty tuple."""
    smaller, larger = link.children[:: -1 if link.relations == (">=",) else 1]
    if link.relations in (("<=",), (">=",)) and isinstance(smaller, Call) and smaller.function == "abs":
        return make_comparison(smaller.children[0], "<=", larger), make_comparison(
            Negate(smaller.children), "<=", larger
        )
    return ()
