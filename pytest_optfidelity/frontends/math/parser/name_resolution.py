"""Converts parsed clauses to trees of references, indices, list literals and loops.

Whether a `Reference` is a variable, a parameter or a set is decided later, as is each `ImplicitRange`.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

from pytest_optfidelity.errors import UnreadableAnswer
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseGroup
from pytest_optfidelity.frontends.math.parser.formulas import split_generator
from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Add,
    Aggregate,
    Call,
    Comparison,
    Conjunction,
    Disjunction,
    Dots,
    Group,
    IndexName,
    Label,
    ListLiteral,
    Loop,
    Negate,
    Node,
    Number,
    Range,
    Reference,
    Separator,
    SetOperation,
    SharedCondition,
    Subsets,
    Symbol,
    TupleLiteral,
    get_brackets,
    get_literal_member,
    get_plain_name,
    get_relations,
    make_comparison,
    make_loop,
)
from pytest_optfidelity.frontends.math.parser.quantifiers import (
    find_free_indices,
    get_bound_indices,
    get_ranged_indices,
    mark_outer_indices,
    sort_quantifier,
)
from pytest_optfidelity.frontends.math.parser.sentences import Clause
from pytest_optfidelity.frontends.math.parser.symbol_splitter import SymbolSplitter
from pytest_optfidelity.ir.symbolic_model import SymbolKey

ELLIPSIS_INDEX = "..."


class NameResolver:
    def __init__(self, splitter: SymbolSplitter) -> None:
        self._splitter = splitter
        self.index_names = splitter.index_names
        self._resolved_symbols: dict[Symbol, Node] = {}

    def resolve_statement(self, clause: Node, outer_indices: Collection[str] | None) -> Node:
        """Resolve the names in `clause`. `outer_indices` are bound by its quantifier, or None for an objective."""
        tree = self.resolve_tree(clause)
        if not tree.find_all(Aggregate):
            return tree
        tree = _extend_sums(tree, outer_indices or ())
        if outer_indices is None:
            return _add_implicit_loops(tree, frozenset(), is_closed=True)
        outer_indices = [*outer_indices, *find_free_indices(tree, False)] or _find_flow_balance_indices(tree)
        is_closed = not outer_indices and _is_sum_over_pairs(tree)
        return _add_implicit_loops(tree, frozenset(outer_indices), is_closed)

    def resolve_tree(self, node: Node) -> Node:
        match node:
            case Number():
                return node
            case Symbol():
                if (tree := self._resolved_symbols.get(node)) is None:
                    tree = self._resolved_symbols[node] = self.resolve_tree(self._splitter.split_symbol(node))
                return tree
            case Group():
                return self._resolve_group(node)
            case Aggregate():
                return node.replace_children((self.resolve_tree(node.body), *self.resolve_quantifier(node.quantifier)))
            case Comparison((member, Group((size,), "[]")), ("in",)):
                return make_comparison(self.resolve_tree(member), "in", ListLiteral((self.resolve_tree(size),), "[]"))
            case SetOperation():
                return node.replace_children(map(self._resolve_set_operand, node.children))
        if not node.children:
            return node
        node = node.replace_children(map(self.resolve_tree, node.children))
        return _expand_ellipses(node) if isinstance(node, Add) else node

    def try_resolve_clause(self, clause: Clause) -> Node | None:
        try:
            return self.resolve_tree(clause.node) if clause.node else None
        except UnreadableAnswer:
            return None

    def resolve_conditions(self, group: ClauseGroup) -> list[Node]:
        if error := next((clause.error for clause in group.conditions if clause.node is None), None):
            raise UnreadableAnswer(error)
        return [self.resolve_tree(clause.node) for clause in group.conditions if clause.node]

    def _resolve_set_operand(self, node: Node) -> Node:
        """Resolve `node` as an operand of a set operator, where the braces of `{n - 1}` are a set literal."""
        tree = self.resolve_tree(node)
        is_scalar = isinstance(tree, Add | Call) or (isinstance(tree, Aggregate) and tree.function != "set")
        return ListLiteral((tree,)) if get_brackets(node) == "{}" and is_scalar else tree

    def _resolve_group(self, group: Group) -> Node:
        match group:
            case Group((first, Separator(":" | "|" | "for" | "where"), _, *_), "{}") if (
                first.children or split_generator(group)
            ):
                quantifier = self.resolve_quantifier(group.children)
                member = self.resolve_tree(first if split_generator(group) else first.children[0])
                unbound = [name for name in find_free_indices(member) if name not in get_bound_indices(quantifier)]
                loops = [make_loop([name], IMPLICIT_RANGE) for name in unbound]
                return Aggregate((member, *loops, *(node for node in quantifier if node != member)), "set")
        is_member_list = group.brackets == "{}" and len(group.children) > 2
        items = [
            Reference((), SymbolKey(name))
            if is_member_list and (name := get_plain_name(item)).isalpha() and len(name) > 1
            else self.resolve_tree(item)
            for item in group.children[::2]
        ]
        if any(isinstance(item, Comparison | Disjunction) for item in items):
            return items[0] if len(items) == 1 else Conjunction(tuple(items))
        return _make_collection(items, group.brackets)

    def resolve_quantifier(self, clauses: Sequence[Node]) -> list[Node]:
        """Return the loops and conditions of the quantifier that consists of `clauses`."""
        if len(clauses) == 1 and get_brackets(clauses[0]) == "{}" and split_generator(clauses[0]):
            clauses = clauses[0].children  # a sum over `{j : (i, j) in A}`
        nodes: list[Node] = []
        pending_names: list[str] = []
        items = [
            self._resolve_quantifier_item(clause)
            for clause in clauses
            if not isinstance(clause, Separator) or clause.text == "for"
        ]
        for item in _merge_member_lists(items):
            if isinstance(item, Separator):
                nodes += [make_loop([name], IMPLICIT_RANGE) for name in pending_names]
                pending_names = []
            elif names := _get_index_names(item):
                pending_names += [name for name in names if name not in pending_names]
            else:
                item_nodes, shared_range = _convert_quantifier_item(item, get_ranged_indices(nodes))
                bound_indices = set(get_bound_indices(item_nodes))
                if bound_indices & set(pending_names):
                    outer_indices = {name for name in bound_indices - set(pending_names) if not name.startswith("#")}
                    item_nodes = [mark_outer_indices(node, outer_indices) for node in item_nodes]
                item_nodes += _build_shared_conditions(item_nodes, pending_names, nodes)
                nodes += [make_loop([name], shared_range) for name in pending_names if name not in bound_indices]
                nodes += item_nodes
                pending_names = []
        return [*nodes, *(make_loop([name], IMPLICIT_RANGE) for name in pending_names)]

    def _resolve_quantifier_item(self, clause: Node) -> Node:
        if (name := get_plain_name(clause)) and set(name) <= self.index_names:
            return TupleLiteral(tuple(map(IndexName, name)))
        return self.resolve_tree(clause)


def _build_shared_conditions(
    item_nodes: Sequence[Node], pending_names: Sequence[str], earlier_nodes: Sequence[Node]
) -> list[Node]:
    """Return a copy of the constant condition in `item_nodes` for each of `pending_names`, as for `i` in `i, j != 1`.

    The copy is a `SharedCondition` unless `earlier_nodes` already introduce the index.
    """
    match item_nodes:
        case [Comparison((IndexName(other_index), limit)) as condition] if not limit.find_all(
            IndexName
        ) and condition.relations != ("=",):
            introduced_names = {
                name for node in earlier_nodes for name in (*get_bound_indices([node]), *find_free_indices(node))
            }
            conditions = {name: condition.replace_children((IndexName(name), limit)) for name in pending_names}
            return [
                condition if name in introduced_names else SharedCondition((condition,), other_index)
                for name, condition in conditions.items()
            ]
    return []


def _make_collection(items: Sequence[Node], brackets: str) -> Node:
    dots_indices = [index for index, item in enumerate(items) if isinstance(item, Dots)]
    if len(dots_indices) == 1 and dots_indices[0]:
        return _expand_member_ellipsis(items, dots_indices[0])
    is_member = (
        len(items) == 1 and brackets == "{}" and isinstance(items[0], Number | IndexName | Reference | TupleLiteral)
    )
    if len(items) == 1 and not is_member:
        return items[0]
    return TupleLiteral(tuple(items)) if brackets == "()" else ListLiteral(tuple(items), brackets)


def _expand_member_ellipsis(items: Sequence[Node], dots_index: int) -> Node:
    """Convert `items`, which have an ellipsis at `dots_index`, to a numeric range or a list of labels."""
    first, last = items[0], items[-1]
    members = [get_literal_member(item) for item in items if isinstance(item, Reference)]
    if len(members) == len(items) - 1 > 1 and dots_index < len(items) - 1:
        first_text, last_text = str(members[0]), str(members[-1])
        if len(items) > 3 and len(first_text) == len(last_text) == 1:
            return ListLiteral(tuple(Label(chr(code)) for code in range(ord(first_text), ord(last_text) + 1)))
        if match := re.fullmatch(r"(\D+)(\d{1,3}) \1(\d{1,3})", f"{first_text} {last_text}"):
            return ListLiteral(
                tuple(Label(f"{match[1]}{number}") for number in range(int(match[2]), int(match[3]) + 1))
            )
    leading_steps = {_subtract_indices(right, left) for left, right in pairwise(items[:dots_index])}
    trailing_steps = {_subtract_indices(right, left) for left, right in pairwise(items[dots_index + 1 :])}
    if len(leading_steps | trailing_steps) > 1 or not all(leading_steps) or not trailing_steps <= {1, *leading_steps}:
        raise UnreadableAnswer("expected equally spaced members around `...`")
    step = leading_steps.pop() if leading_steps else None
    limits = (first, Number(math.inf)) if dots_index == len(items) - 1 else _make_ascending_endpoints(first, last, step)
    return Range((*limits, Number(abs(step))) if step and abs(step) != 1 else limits)


def _get_index_names(item: Node) -> list[str]:
    """Return the names in `item` if it is an index or a tuple of indices, or else an empty list."""
    parts = item.children if isinstance(item, TupleLiteral) else [item]
    names = [part.name for part in parts if isinstance(part, IndexName)]
    return names if len(names) == len(parts) else []


def _merge_member_lists(items: Sequence[Node]) -> list[Node]:
    """Merge each comparison in `items` with the members that follow it, such as `i = 1`, `...` and `n`."""
    groups: list[list[Node]] = []
    for index, item in enumerate(items):
        is_clause = isinstance(item, Comparison | Disjunction | Conjunction | Separator)
        is_member = not is_clause and (not _get_index_names(item) or isinstance(items[index - 1], Dots))
        if (
            len(groups) > 1
            and isinstance(items[index - 1], Separator)
            and _is_same_index_enumeration(groups[-2][0], item)
        ):
            groups.pop()
        if groups and _is_same_index_enumeration(groups[-1][0], item):
            groups[-1].append(item.children[-1])
        elif groups and is_member and get_relations(groups[-1][0])[-1:] in (("=",), ("in",), ("!=",)):
            groups[-1].append(item)
        else:
            groups.append([item])
    merged = []
    for head, *members in groups:
        if members:
            relations = tuple("notin" if relation == "!=" else relation for relation in get_relations(head))
            head = Comparison((*head.children[:-1], _make_collection([head.children[-1], *members], "{}")), relations)
        merged.append(head)
    return merged


def _is_same_index_enumeration(first: Node, second: Node) -> bool:
    """Return whether `first` and `second` each equate the same index with a number, as `i = 1` and `i = 3` do."""
    match first, second:
        case Comparison((IndexName(name), Number()), ("=",)), Comparison((IndexName(other_name), Number()), ("=",)):
            return name == other_name
    return False


def _convert_quantifier_item(item: Node, ranged_indices: Collection[str]) -> tuple[list[Node], Node]:
    """Return the loops and conditions of `item`, and the range that it shares with the indices listed before it."""
    if isinstance(item, Disjunction | Conjunction):
        return [item], IMPLICIT_RANGE
    if not isinstance(item, Comparison):
        raise UnreadableAnswer("expected an index, a range or a condition in the quantifier, found an expression")
    if item.relations == ("in", "=") and isinstance(item.children[1], Reference):  # `t in T = {1, 2, 3}`
        item = Comparison(item.children[:2], ("in",))
    *subjects, right = item.children
    match right:
        case Add((Number() as first, Negate((Number() as last,)))) if first.value < last.value:
            right = Range((first, last))  # `t = 2-4`
        case ListLiteral(_, "[)" | "(]"):
            raise UnreadableAnswer("expected a closed index range, found a half-open interval")
    names, relation = [_get_index_names(subject) for subject in subjects], item.relations[-1]
    is_unbound = all(names) and not (len(names[0]) == 1 and names[0][0] in ranged_indices)
    if item.relations[0] == "!=" and len(subjects) > 1 and subjects[0] == ListLiteral(()):  # `Subsets` are non-empty
        return _convert_quantifier_item(Comparison(item.children[1:], item.relations[1:]), ranged_indices)
    if relation in ("subset", "subseteq"):
        if isinstance(subjects[0], ListLiteral) and len(pair := find_free_indices(subjects[0])) == 2:
            return [
                *(make_loop([name], right) for name in pair),
                Comparison(subjects[0].children, ("!=",)),
            ], IMPLICIT_RANGE
        if is_unbound:
            return [make_loop(names[0], Subsets((right,), relation))], IMPLICIT_RANGE
    is_enumeration = relation == "=" and isinstance(right, Range | ListLiteral)
    if is_unbound and (relation == "in" or is_enumeration):
        ordering = [Comparison(tuple(subjects), item.relations[:-1])] if len(subjects) > 1 else []
        return [*(make_loop(group, right) for group in names), *ordering], right if len(
            names[0]
        ) == 1 else IMPLICIT_RANGE
    if is_enumeration:
        return [make_comparison(subjects[0], "in", right)], IMPLICIT_RANGE
    if (
        relation == "in"
        and isinstance(subjects[0], TupleLiteral)
        and any(name not in ranged_indices for name in find_free_indices(subjects[0]))
    ):
        return _convert_tuple_pattern(subjects[0], right), IMPLICIT_RANGE
    inner_names = [name for group in names[1:] for name in group if name not in ranged_indices]
    is_interval = all(names[1:]) and not names[0] and not isinstance(right, IndexName)
    if inner_names and is_interval and set(item.relations) <= {"<", "<=", "!="}:
        return [*(make_loop([name], Range((subjects[0], right))) for name in inner_names), item], IMPLICIT_RANGE
    return [item], IMPLICIT_RANGE


def _convert_tuple_pattern(pattern: TupleLiteral, iterable: Node) -> list[Node]:
    """Convert the membership of `pattern` in `iterable` to a loop, with an equality condition for each literal."""
    names = [
        item.name if isinstance(item, IndexName) else f"#{position}={get_literal_member(item)}"
        for position, item in enumerate(pattern.children)
    ]
    conditions = [
        make_comparison(IndexName(name), "=", item)
        for name, item in zip(names, pattern.children, strict=True)
        if name[0] == "#"
    ]
    if any(get_literal_member(item) is None for item in pattern.children):
        return [make_comparison(pattern, "in", iterable)]
    return [make_loop(names, iterable), *conditions]


def _expand_ellipses(total: Add) -> Add:
    """Replace each ellipsis in `total` and its two adjacent terms with a sum over an index range."""
    terms: list[Node] = []
    remaining_terms = iter(total.children)
    for term in remaining_terms:
        if isinstance(term, Dots) and terms and (last := next(remaining_terms, None)):
            limits: set[tuple[Node, Node]] = set()
            body = _generalize_terms(terms.pop(), last, limits)
            if len(limits) != 1:
                raise UnreadableAnswer(f"expected the terms around `...` to differ in 1 index, found {len(limits)}")
            first_index, last_index = limits.pop()
            step = _find_ellipsis_step(terms[-1], body, first_index) if terms else None
            # `x_1 + x_3 + ... + x_7` can mean every second term, or `x_1` and the terms 3 to 7.
            if step and abs(step) > 1 and (_subtract_indices(last_index, first_index) or 0) % step == 0:
                raise UnreadableAnswer(f"expected consecutive indices before `...`, found a step of {step:g}")
            negated_body = body.children[0] if isinstance(body, Negate) else Negate((body,))
            if terms and _find_ellipsis_step(terms[-1], negated_body, first_index) == 1:
                raise UnreadableAnswer("expected terms with the same sign before `...`, found alternating signs")
            indices = Range(_make_ascending_endpoints(first_index, last_index, step))
            term = Aggregate((body, make_loop([ELLIPSIS_INDEX], indices)), "sum")
        terms.append(term)
    return Add(tuple(terms))


def _find_ellipsis_step(previous_term: Node, pattern: Node, first_index: Node) -> float | None:
    """Return `first_index` minus the index of `previous_term`, or None unless that term has the form `pattern`."""
    limits: set[tuple[Node, Node]] = set()
    try:
        _generalize_terms(previous_term, pattern, limits)
    except UnreadableAnswer:
        return None
    if len(limits) != 1:
        return None
    previous_index, pattern_index = limits.pop()
    return _subtract_indices(first_index, previous_index) if pattern_index == IndexName(ELLIPSIS_INDEX) else None


def _subtract_indices(left: Node, right: Node) -> float | None:
    """Return `left - right` if the two index expressions differ only by a constant, or else None."""
    coefficients: Counter[Node] = Counter()
    constant = 0.0
    for sign, node in (1, left), (-1, right):
        for term in node.children if isinstance(node, Add) else (node,):
            term_sign, operand = (-sign, term.children[0]) if isinstance(term, Negate) else (sign, term)
            if isinstance(operand, Number):
                constant += term_sign * operand.value
            else:
                coefficients[operand] += term_sign
    return None if any(coefficients.values()) else constant


def _make_ascending_endpoints(first: Node, last: Node, step: float | None) -> tuple[Node, Node]:
    """Return `first` and `last` in ascending order. `step` is the difference of the two items before the ellipsis."""
    difference = _subtract_indices(last, first)
    if difference is not None:
        is_descending = difference < 0
    elif step:
        is_descending = step < 0
    else:  # `n, ..., 1` or `t, ..., t - k`
        is_descending = last in (Number(0), Number(1)) or (
            isinstance(last, Add) and last.children[0] == first and isinstance(last.children[1], Negate)
        )
    return (last, first) if is_descending else (first, last)


def _generalize_terms(first: Node, last: Node, limits: set[tuple[Node, Node]], is_index: bool = False) -> Node:
    """Return the common pattern of `first` and `last`, and add each pair of differing indices to `limits`."""
    if first == last:
        return first
    if is_index:
        limits.add((first, last))
        return IndexName(ELLIPSIS_INDEX)
    if len(first.children) != len(last.children) or first.replace_children(last.children) != last:
        raise UnreadableAnswer("expected the terms around `...` to have the same form")
    pairs = zip(first.children, last.children, strict=True)
    return first.replace_children([_generalize_terms(*pair, limits, isinstance(first, Reference)) for pair in pairs])


def _find_flow_balance_indices(tree: Node) -> list[str]:
    """Return the index that the two pair loops of `tree` share at different positions, which is a free index.

    An example is `k` in a flow balance with sums over `(i, k) in A` and `(k, j) in A`.
    """
    pairs = list(dict.fromkeys(loop.names for loop in tree.find_all(Loop) if len(loop.names) == 2))
    common_names = (
        set(pairs[0]) & set(pairs[1])
        if len(pairs) == 2 and not any(name[0] == "#" for pair in pairs for name in pair)
        else set()
    )
    return [name for name in common_names if len(common_names) == 1 and pairs[0].index(name) != pairs[1].index(name)]


def _is_sum_over_pairs(tree: Node) -> bool:
    """Return whether every sum in `tree` has only the subscript `i < j` and a body that uses both indices."""
    sums = tree.find_all(Aggregate)
    match list({total.quantifier for total in sums}):
        case [(Comparison((IndexName(first), IndexName(second)), ("<",)),)]:
            return all({first, second} == set(find_free_indices(total.body)) for total in sums)
    return False


def _extend_sums(node: Node, outer_indices: Collection[str]) -> Node:
    """Extend the body of each unbracketed sum in `node` over the following terms that use its index."""
    if isinstance(node, Aggregate):
        outer_indices = [*outer_indices, *get_bound_indices(node.quantifier)]
    children: list[Node] = []
    for child in node.children:
        previous = children[-1] if children and isinstance(node, Add) else None
        if isinstance(previous, Aggregate) and previous.function == "sum":
            sum_indices = set(get_bound_indices(previous.quantifier)) - set(outer_indices)
            if sum_indices & set(find_free_indices(child, enters_aggregates=False)):
                terms = previous.body.children if isinstance(previous.body, Add) else (previous.body,)
                children[-1] = previous.replace_children((Add((*terms, child)), *previous.quantifier))
                continue
        children.append(child)
    return node.replace_children([_extend_sums(child, outer_indices) for child in children])


def _add_implicit_loops(node: Node, outer_indices: frozenset[str], is_closed: bool) -> Node:
    """Add a loop for each index that a sum in `node` does not bind. With `is_closed`, no index stays free."""
    if not isinstance(node, Aggregate):
        return node.replace_children([_add_implicit_loops(child, outer_indices, is_closed) for child in node.children])
    quantifier = [mark_outer_indices(item, outer_indices) for item in node.quantifier]
    bound_indices = get_bound_indices(quantifier)
    if quantifier:
        names = dict.fromkeys(
            name for item in quantifier if not isinstance(item, Loop) for name in find_free_indices(item)
        )
        implicit_names = [name for name in names if name not in outer_indices and name not in bound_indices]
        implicit_names = implicit_names if is_closed else implicit_names[: not bound_indices]
    else:
        body_indices = find_free_indices(node.body, enters_aggregates=False) or find_free_indices(node.body)
        implicit_names = [name for name in body_indices if name not in outer_indices] or body_indices
    quantifier = sort_quantifier(
        [*(make_loop([name], IMPLICIT_RANGE) for name in implicit_names), *quantifier], outer_indices
    )
    body = _add_implicit_loops(node.body, outer_indices | set(get_bound_indices(quantifier)), is_closed)
    return node.replace_children((body, *quantifier))
