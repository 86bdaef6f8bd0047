"""Builds the reference model from a Python script, which always runs in the sandbox."""

from collections import defaultdict
from dataclasses import replace

from pytest_optfidelity.errors import SetupError, SpecError, UnreadableAnswer
from pytest_optfidelity.frontends.python.extraction import Script
from pytest_optfidelity.frontends.python.reader import ScriptRunner
from pytest_optfidelity.ir.arrays import Member
from pytest_optfidelity.ir.problem import InstanceData
from pytest_optfidelity.ir.sparse_model import Column, Model
from pytest_optfidelity.spec.metadata import ParsedSpec
from pytest_optfidelity.spec.variants import ModelVariant
from pytest_optfidelity.util.text import format_suggestion


def run_reference_script(parsed: ParsedSpec, variant: ModelVariant, data: InstanceData, instance_suffix: str) -> Model:
    """Return the model that the script of `variant` builds for `data`. Raise `SpecError` if it builds none."""
    assert variant.reference is not None
    path, source = parsed.document.read_referenced_file(*variant.reference)
    problem = parsed.metadata.problem
    problem = replace(problem, files=(*problem.files, *parsed.reference_only_files))
    try:
        runner = ScriptRunner(Script(source, frozenset(range(1, source.count("\n") + 2))), problem)
        if data is not problem.visible_instance:
            model = runner.build_model(data)
        else:
            model, is_parametric = runner.build_visible_model()
            if not is_parametric and (len(problem.instances) > 1 or parsed.spec_file.random):
                cause = "must define a function `build_model(data)` that builds the entire model from `data` alone"
                raise SpecError(
                    path, None, " ".join([f"the spec has hidden instances, so the script {cause}.", *model.notes])
                )
    except UnreadableAnswer as error:
        raise SpecError(path, error.line, error.cause + instance_suffix) from None
    except SpecError:
        raise
    except SetupError as error:
        # The hint to disable the sandbox does not apply to a reference.
        raise SpecError(path, None, str(error).partition(" To run ")[0]) from None
    families = {column.family for column in model.columns if not column.is_generated}
    key_path = (*variant.key_path, "auxiliary")
    for name in (name for name in variant.auxiliary if name not in families):
        hint = format_suggestion(name, families)
        raise parsed.document.make_error(key_path, f"`{name}` is not a variable of `{path.name}`{hint}")
    if families <= set(variant.auxiliary):
        raise parsed.document.make_error(
            key_path, "`auxiliary` lists every variable; at least one must be a decision variable"
        )
    columns = [
        replace(column, is_auxiliary=column.is_auxiliary or column.family in variant.auxiliary)
        for column in model.columns
    ]
    return replace(model, columns=_bind_indices_to_sets(columns, data))


def _bind_indices_to_sets(columns: list[Column], data: InstanceData) -> list[Column]:
    """Return `columns` with each index over a set of `data` converted from a label or position to its label."""
    indices_by_family = defaultdict(list)
    for column in columns:
        indices_by_family[column.family, len(column.index)].append(column.index)
    axes = {
        key: [_match_set(set(values), data) for values in zip(*indices, strict=True)]
        for key, indices in indices_by_family.items()
    }

    def bind_column(column: Column) -> Column:
        matches = axes[column.family, len(column.index)]
        index = tuple(labels.get(member, member) for (_, labels), member in zip(matches, column.index, strict=True))
        sets = tuple(name for name, _ in matches)
        return replace(column, index=index, sets=sets if all(sets) else ())

    return [column if column.is_generated else bind_column(column) for column in columns]


def _match_set(values: set[Member], data: InstanceData) -> tuple[str | None, dict[Member, Member]]:
    """Return the unique set of `data` that equals `values`, or None, and the labels of any 0-based positions."""
    if names := [name for name, members in data.members.items() if values == set(members)]:
        return (names[0] if len(names) == 1 else None), {}
    names = [name for name, members in data.members.items() if values == set(range(len(members)))]
    has_unique_labels = len({data.members[name] for name in names}) == 1
    labels: dict[Member, Member] = dict(enumerate(data.members[names[0]])) if has_unique_labels else {}
    return (names[0] if len(names) == 1 else None), labels
