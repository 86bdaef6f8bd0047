"""Builds the reference's symbolic model from a spec's variables, objective and constraints, and grounds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache

from pytest_optfidelity.errors import SpecError, UnreadableAnswer
from pytest_optfidelity.frontends.math.semantics.symbol_table import SymbolRole
from pytest_optfidelity.frontends.math.spec_reader import SpecStatementReader
from pytest_optfidelity.ir.grounding import ground_model
from pytest_optfidelity.ir.problem import Declaration, InstanceData, Problem
from pytest_optfidelity.ir.sparse_model import Column, Domain, Model, Source
from pytest_optfidelity.ir.symbolic_model import BoundData, Node, Statement, Support, SymbolicModel, SymbolKey
from pytest_optfidelity.spec.variants import LocatedText, ModelVariant
from pytest_optfidelity.spec.yaml_loader import YamlDocument


@contextmanager
def _convert_to_spec_error(document: YamlDocument, source: Source) -> Iterator[None]:
    try:
        yield
    except UnreadableAnswer as error:
        raise SpecError(document.path, source.line, f"in `{source.family}`: {error.cause}") from None


def build_symbolic_model(variant: ModelVariant, problem: Problem, document: YamlDocument) -> SymbolicModel:
    def make_source(family: str, located_text: LocatedText) -> Source:
        return Source(family, document.get_line(located_text.key_path), " ".join(located_text.text.split()))

    declarations = [*problem.parameters.values(), *(item.declaration for item in variant.variables.values())]
    shapes = {SymbolKey(item.name, len(item.sets)): item.sets for item in declarations}
    columns: dict[SymbolKey, Column] = {}
    supports: dict[SymbolKey, tuple[Support, ...]] = {}
    statements = []
    for item, entry, key_path in variant.variables.values():
        key = SymbolKey(item.name, len(item.sets))
        variable_source = make_source(item.name, LocatedText(f"{key_path[-1]}: {' or '.join(entry.domain)}", key_path))
        columns[key] = Column(
            item.name, (), item.description, item.sets, variable_source, entry.auxiliary, False, len(entry.domain) > 1
        )
        if item.sparse_axes:
            supports[key] = tuple(_iterate_supports(item, problem))
        quantifier = Node("for", (Node("used", value=(key, 0)),), ("",))
        domain = Node("domain", (Node("variable", value=key),), Domain[entry.domain[0].upper()])
        statements.append(Statement(domain, (quantifier,), variable_source))
    roles: dict[SymbolKey, SymbolRole] = {
        key: SymbolRole.VARIABLE if key in columns else SymbolRole.PARAMETER for key in shapes
    }
    roles |= {SymbolKey(name): SymbolRole.SET for name in (*problem.sets, *problem.sparse)}
    labels = {
        member.lower()
        for data in problem.instances
        for set_members in data.members.values()
        for member in set_members
        if isinstance(member, str)
    }
    reader = _get_reader(tuple(roles.items()), tuple(shapes.items()), frozenset(labels), tuple(problem.sparse.values()))
    assert variant.objective is not None
    sense, objective_source = variant.objective.key_path[-1], make_source("objective", variant.objective)
    with _convert_to_spec_error(document, objective_source):
        objective = _parse_objective(reader, objective_source)
    for family, texts in variant.constraints.items():
        for text in texts:
            with _convert_to_spec_error(document, statement_source := make_source(family, text)):
                statements += _parse_statements(reader, statement_source)
    objective = objective._replace(source=replace(objective_source, text=f"{sense} {objective_source.text}"))
    return SymbolicModel(objective, sense == "maximize", tuple(statements), columns, supports=supports)


# The specs of a suite often share a model, and differ only in their data.
@lru_cache(64)
def _get_reader(
    roles: tuple[tuple[SymbolKey, SymbolRole], ...],
    shapes: tuple[tuple[SymbolKey, tuple[str, ...]], ...],
    labels: frozenset[str],
    sparse: tuple[Declaration, ...],
) -> SpecStatementReader:
    return SpecStatementReader(dict(roles), dict(shapes), set(labels), {item.name: item for item in sparse})


_parse_objective = lru_cache(64)(SpecStatementReader.read_objective)


@lru_cache(1024)
def _parse_statements(reader: SpecStatementReader, source: Source) -> tuple[Statement, ...]:
    return tuple(reader.read_statements(source))


def _iterate_supports(variable: Declaration, problem: Problem) -> Iterator[Support]:
    start = 0
    for axis in variable.axes:
        arity = len(problem.sparse[axis].sets) if axis in problem.sparse else 1
        if axis in problem.sparse:
            yield Support(SymbolKey(axis), tuple(range(start, start + arity)))
        start += arity


def ground_reference(
    symbolic_model: SymbolicModel, problem: Problem, data: InstanceData, document: YamlDocument, instance_suffix: str
) -> Model:
    try:
        model = ground_model(symbolic_model, bind_instance_data(problem, data))
    except UnreadableAnswer as error:
        raise SpecError(document.path, error.line, error.cause + instance_suffix) from None
    for column, name in enumerate(model.names):
        if None in model.columns[column].sets:
            rows = model.matrix[:, [column]].nonzero()[0]
            line = (model.get_row_source(rows[0]) if len(rows) else model.objective).line
            raise SpecError(document.path, line, f"an index of `{name}` is out of range{instance_suffix}")
    return model


def bind_instance_data(problem: Problem, data: InstanceData) -> BoundData:
    """Return `data` keyed by symbol. Labelled members are numbered from 1, so that `i < j` and `t - 1` are defined."""
    members = {
        set_name: set_members if isinstance(set_members[0], int) else tuple(range(1, len(set_members) + 1))
        for set_name, set_members in data.members.items()
    }
    labels = {name: dict(zip(members[name], data.members[name], strict=True)) for name in members}
    parameters = {
        SymbolKey(name, len(item.sets)): dict(
            zip(problem.iterate_indices(item.axes, data, members), data.values[name].ravel().tolist(), strict=True)
        )
        for name, item in problem.parameters.items()
    }
    numbers = {
        label.lower(): member for axis in labels.values() for member, label in axis.items() if isinstance(label, str)
    }
    sets = members | {name: problem.get_sparse_members(name, data, members) for name in problem.sparse}
    return BoundData({SymbolKey(name): item for name, item in sets.items()}, parameters, numbers, labels)
