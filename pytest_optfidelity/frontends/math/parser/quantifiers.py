"""Operations on quantifiers, which are sequences of `Loop` nodes and conditions."""

from collections.abc import Collection, Iterable, Sequence

from pytest_optfidelity.frontends.math.parser.nodes import (
    IMPLICIT_RANGE,
    Aggregate,
    Conjunction,
    Implication,
    IndexName,
    Loop,
    Node,
    ProseFilter,
    get_relations,
    make_comparison,
    make_loop,
)


def filter_loops(quantifier: Iterable[Node]) -> list[Loop]:
    return [node for node in quantifier if isinstance(node, Loop)]


def convert_to_condition(node: Node) -> Node:
    """Convert `node` to a membership condition if it is a loop with one index and an explicit range."""
    if isinstance(node, Loop) and len(node.names) == 1 and node.iterable != IMPLICIT_RANGE:
        return make_comparison(IndexName(node.names[0]), "in", node.iterable)
    return node


def get_bound_indices(quantifier: Iterable[Node]) -> list[str]:
    return [
        name for loop in filter_loops(quantifier) for name in loop.names if IndexName(name) not in loop.children[1:]
    ]


def get_quantified_indices(quantifier: Sequence[Node]) -> list[str]:
    """Return the indices that `quantifier` binds by a loop or uses as the left operand of a condition."""
    subjects = (node.children[0] for node in quantifier if get_relations(node))
    return [*get_bound_indices(quantifier), *(subject.name for subject in subjects if isinstance(subject, IndexName))]


def get_ranged_indices(quantifier: Iterable[Node]) -> set[str]:
    """Return the bound indices that have an explicit range."""
    return set(get_bound_indices(loop for loop in filter_loops(quantifier) if loop.iterable != IMPLICIT_RANGE))


def mark_outer_indices(node: Node, outer_indices: Collection[str]) -> Node:
    """Mark the `outer_indices` in the tuple loop `node` as filters, so that it binds only its other indices."""
    if not isinstance(node, Loop) or len(node.names) == 1 or set(node.names) <= set(outer_indices):
        return node
    return node.replace_children((*node.children, *(IndexName(name) for name in node.names if name in outer_indices)))


def find_free_indices(node: Node, enters_aggregates: bool = True) -> list[str]:
    if isinstance(node, IndexName):
        return [node.name]
    if not node.children or (isinstance(node, Aggregate) and not enters_aggregates):
        return []
    names = dict.fromkeys(name for child in node.children for name in find_free_indices(child, enters_aggregates))
    bound_indices = get_bound_indices(node.quantifier) if isinstance(node, Aggregate) else []
    return [name for name in names if name not in bound_indices]


def sort_quantifier(quantifier: Sequence[Node], outer_indices: Collection[str] = ()) -> list[Node]:
    """Return `quantifier` ordered as independent loops, loops whose range uses another index, and conditions."""
    ranged_indices = get_ranged_indices(quantifier)
    loops = [
        loop
        for loop in filter_loops(quantifier)
        if loop.iterable != IMPLICIT_RANGE or loop.names[0] not in ranged_indices
    ]
    loops.sort(key=lambda loop: bool(set(find_free_indices(loop.iterable)) - set(outer_indices)))
    return [*loops, *(node for node in quantifier if not isinstance(node, Loop))]


def build_quantifier(body: Node, *candidates: Sequence[Node]) -> tuple[Node, ...]:
    """Bind each free index of `body` by the first loop in `candidates` that has it, with that loop's conditions."""
    required = find_free_indices(body)
    selected: list[Node] = []
    for rank, candidate in enumerate(candidates if required else ()):
        loops = filter_loops(candidate)
        conditions = [node for node in candidate if not isinstance(node, Loop)]
        ranged_indices = get_ranged_indices(selected)
        direct_loops = [loop for loop in loops if set(loop.names) & set(required) - ranged_indices]
        required += [name for loop in direct_loops for name in (*loop.names, *find_free_indices(loop.iterable))]
        added: list[Node] = [
            *direct_loops,
            *(loop for loop in loops if set(loop.names) & set(required) - ranged_indices),
        ]
        # The conditions of another statement apply only if this statement also uses its loops.
        if rank == 0 or (added and not selected) or not loops:
            added += [node for node in conditions if set() < set(find_free_indices(node)) <= set(required)]
        bound_indices = get_bound_indices(added)
        added += [
            node for node in conditions if isinstance(node, ProseFilter) and get_only_index(node) in bound_indices
        ]
        selected += added
    implicit_loops = [
        make_loop([name], IMPLICIT_RANGE) for name in dict.fromkeys(required) if name not in get_bound_indices(selected)
    ]
    return tuple(sort_quantifier([*implicit_loops, *dict.fromkeys(selected)])) if required else ()


def restrict_implicit_sums(body: Node, quantifier: Sequence[Node]) -> Node:
    """Return `body` with the only loop of `quantifier` as the range of each sum that has none for the same index."""
    loops = filter_loops(quantifier)
    if len(loops) != 1 or not body.find_all(Aggregate) or set(loops[0].names) & set(find_free_indices(body)):
        return body
    implicit_loop = make_loop(loops[0].names, IMPLICIT_RANGE)

    def replace_loop(node: Node) -> Node:
        return loops[0] if node == implicit_loop else node.replace_children(map(replace_loop, node.children))

    return replace_loop(body)


def get_only_index(node: Node) -> str | None:
    """Return the name of the index in `node`, or None unless `node` contains exactly one."""
    indices = node.find_all(IndexName)
    return indices[0].name if len(indices) == 1 else None


def add_conditions(body: Node, conditions: Sequence[Node]) -> Node:
    return Implication((Conjunction(tuple(conditions)), body), ("if",)) if conditions else body
