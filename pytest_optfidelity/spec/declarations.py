"""Parses the declarations of a spec, such as `cost[I,J]`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from pytest_optfidelity.ir.problem import Declaration, Problem
from pytest_optfidelity.spec.schema import SpecFile
from pytest_optfidelity.spec.yaml_loader import KeyPath, YamlDocument

_DECLARATION = re.compile(r"([^\W\d_]\w*)\s*(?:\[([^\]]*)\])?")
_SECTIONS = ("sets", "parameters")


@lru_cache(maxsize=4096)
def _parse_declaration(key: str) -> tuple[str, tuple[str, ...]] | None:
    match = _DECLARATION.fullmatch(key.strip())
    return match and (match[1], () if match[2] is None else tuple(name.strip() for name in match[2].split(",")))


def parse_declarations(
    key_path: KeyPath, descriptions: Mapping[str, str], spec_file: SpecFile, document: YamlDocument
) -> Iterator[Declaration]:
    sets = dict(filter(None, map(_parse_declaration, spec_file.sets)))
    earlier_sections = _SECTIONS[: _SECTIONS.index(key_path[-1])] if key_path[-1] in _SECTIONS else _SECTIONS
    used_names = {
        parsed[0]
        for section in earlier_sections
        for key in getattr(spec_file, section)
        if (parsed := _parse_declaration(key))
    }
    for key, description in descriptions.items():
        if (parsed := _parse_declaration(key)) is None:
            raise document.make_error((*key_path, key), f"expected a name such as `cost` or `cost[I,J]`, got `{key}`")
        name, axes = parsed
        if name in used_names:
            raise document.make_error((*key_path, key), f"`{name}` is declared twice")
        used_names.add(name)
        for axis in axes:
            if axis not in sets:
                raise document.make_error((*key_path, key), f"`{axis}` is not declared in `sets`")
            if key_path == ("sets",) and sets[axis]:
                raise document.make_error(
                    (*key_path, key), f"a sparse set must be indexed by dense sets, but `{axis}` is sparse"
                )
        dense_axes = tuple(dense_axis for axis in axes for dense_axis in sets[axis] or [axis])
        yield Declaration(name, dense_axes, description.strip(), axes if dense_axes != axes else ())


def build_empty_problem(spec_file: SpecFile, document: YamlDocument) -> Problem:
    """Return the problem with the sets and parameters of `spec_file`, and no instance data."""
    sets = list(parse_declarations(("sets",), spec_file.sets, spec_file, document))
    parameters = {
        declaration.name: declaration
        for declaration in parse_declarations(("parameters",), spec_file.parameters, spec_file, document)
    }
    for index, name in enumerate(spec_file.symmetric):
        if name not in parameters or len(index_sets := parameters[name].sets) != 2 or index_sets[0] != index_sets[1]:
            raise document.make_error(
                ("symmetric", index), f"`{name}` is not a square matrix parameter such as `d[N,N]`"
            )
        if len(set(parameters[name].axes)) > 1:
            raise document.make_error(
                ("symmetric", index), f"both indices of the symmetric parameter `{name}` must range over the same set"
            )
        parameters[name] = replace(parameters[name], is_symmetric=True)
    dense_sets = {
        declaration.name: description
        for declaration, description in zip(sets, spec_file.sets.values(), strict=True)
        if not declaration.sets
    }
    return Problem(
        dense_sets, parameters, sparse={declaration.name: declaration for declaration in sets if declaration.sets}
    )
