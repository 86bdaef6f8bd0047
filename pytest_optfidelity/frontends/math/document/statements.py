"""A statement is an objective, a constraint, a domain or a value, with the role that its position gives it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

from pytest_optfidelity.frontends.math.document.blocks import TextBlock
from pytest_optfidelity.frontends.math.parser.clause_groups import ClauseRun
from pytest_optfidelity.frontends.math.parser.nodes import (
    Aggregate,
    Comparison,
    IndexName,
    Node,
    Number,
    Reference,
    get_key,
    get_relations,
)
from pytest_optfidelity.ir.symbolic_model import SymbolKey


class StatementRole(Enum):
    # A formula that stands alone: display math, a list item, a table cell, or the rest of a line after a label.
    STANDALONE = auto()
    # A restatement, or a formula that an allow-listed phrase asserts. It is enforced, but is never a redundant row.
    INLINE = auto()
    # Part of a variable's declaration. It applies to every later model of the answer.
    DECLARATION = auto()
    # May or may not be part of the model. Both interpretations are judged.
    AMBIGUOUS = auto()
    # Not part of the model. It can still give a parameter its value.
    MENTION = auto()
    # Explains a value, as in "x = 1 if the item is packed".
    MEANING = auto()


CERTAIN_ROLES = (StatementRole.STANDALONE, StatementRole.INLINE, StatementRole.DECLARATION)


@dataclass(eq=False, slots=True)
class Statement:
    """A formula with its role and quantifier. `body` is None if it is malformed, and `error` is then the cause."""

    block: TextBlock
    role: StatementRole
    body: Node | None = None
    quantifier: tuple[Node, ...] = ()
    error: str = ""
    # For an objective: "max" or "min".
    sense: str = ""
    # Why the role is AMBIGUOUS, MENTION or MEANING.
    reason: str = ""
    # None for a statement that is written in prose or as a table.
    run: ClauseRun | None = None
    # Symbols that follow the formula without an operator or a comment marker. None of them may be a variable.
    trailing_names: frozenset[str] = frozenset()
    # Derived from `role` and `body`.
    is_certain: bool = field(init=False)
    relations: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.is_certain, self.relations = self.role in CERTAIN_ROLES, get_relations(self.body)

    @property
    def left_key(self) -> SymbolKey | None:
        """Return the key of the left side if the statement is an equation whose left side is one symbol, else None."""
        return get_key(self.body.children[0]) if self.body and self.relations[:1] == ("=",) else None

    @property
    def is_value_assignment(self) -> bool:
        return (
            self.left_key is not None
            and self.body is not None
            and not self.body.children[-1].find_keys()
            and set(self.relations) <= {"=", "approx"}
        )

    @property
    def bounded_reference(self) -> Reference | None:
        """Return the reference for which the statement is a domain or a numeric bound, or None."""
        if not isinstance(self.body, Comparison) or "=" in self.body.relations:
            return None
        operands = self.body.children
        subjects = (
            operands[:1] if self.relations == ("in",) else [node for node in operands if not isinstance(node, Number)]
        )
        return subjects[0] if len(subjects) == 1 and isinstance(subjects[0], Reference) else None

    @property
    def is_domain(self) -> bool:
        """Return whether the statement is a set membership or a sign restriction of one symbol."""
        return (
            self.bounded_reference is not None
            and self.body is not None
            and (self.relations == ("in",) or Number(0) in self.body.children)
        )


def is_initial_entry(node: Node) -> bool:
    """Return whether `node` is a reference whose only index other than an index name is 0, as in `u_{g,0}`."""
    return isinstance(node, Reference) and [index for index in node.children if not isinstance(index, IndexName)] == [
        Number(0)
    ]


def wrap_statements(statements: Iterable[Statement]) -> list[Node]:
    return [
        Aggregate((statement.body, *statement.quantifier), "all")
        for statement in statements
        if statement.body is not None
    ]
