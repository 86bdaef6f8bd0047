"""Reads a spec's explicit instances, and generates its random instances."""

from dataclasses import replace
from random import Random

from pytest_optfidelity.ir.problem import InstanceData, Problem
from pytest_optfidelity.spec.data_entry import DataEntry
from pytest_optfidelity.spec.declarations import build_empty_problem
from pytest_optfidelity.spec.labels import LabelIndex
from pytest_optfidelity.spec.members import read_dense_members, read_sparse_members
from pytest_optfidelity.spec.schema import SpecFile
from pytest_optfidelity.spec.tables.data_table import DataTable
from pytest_optfidelity.spec.values import Axis, read_values
from pytest_optfidelity.spec.yaml_loader import KeyPath, YamlDocument


class InstanceReader:
    def __init__(self, spec_file: SpecFile, document: YamlDocument) -> None:
        self._spec_file, self._document = spec_file, document
        self._problem = build_empty_problem(spec_file, document)
        self._names = [*self._problem.sets, *self._problem.sparse, *self._problem.parameters]
        self._tables: dict[tuple[str, str], DataTable] = {}
        if not spec_file.instances and (self._names or spec_file.random):
            section = next(key for key in ("sets", "parameters", "random") if getattr(spec_file, key))
            cause = f"`{section}` requires `instances`" if self._names else "`random` requires a set or a parameter"
            raise document.make_error((section,), cause)

    def read_problem(self) -> Problem:
        """Return the problem with its explicit instances."""
        instances = tuple(
            self._read_instance(self._get_explicit_entries(index)) for index in range(len(self._spec_file.instances))
        )
        return replace(self._problem, instances=instances or (InstanceData(),))

    def draw_instance(self, attempt: int) -> InstanceData:
        """Return random instance number `attempt`. Each name is seeded separately, so the ranges are independent."""
        assert self._spec_file.random is not None
        seed = f"{self._spec_file.random.seed}/{attempt}"
        random_entries = self._make_entries(self._spec_file.random.data, ("random", "data"))
        seeded_entries = {
            name: replace(entry, random=Random(f"{seed}/{name}")) for name, entry in random_entries.items()
        }
        for declaration in (*self._problem.sparse.values(), *self._problem.parameters.values()):
            for axis in () if declaration.name in random_entries else declaration.axes:
                if axis in random_entries:
                    raise random_entries[axis].make_error(
                        f"`{declaration.name}` must be listed under `random`, because its index set `{axis}` is random"
                    )
        return self._read_instance(self._get_explicit_entries(0) | seeded_entries)

    def _get_explicit_entries(self, index: int) -> dict[str, DataEntry]:
        key_path = ("instances", index, "data")
        entries = self._make_entries(self._spec_file.instances[index].data, key_path)
        for name in self._names:
            if name not in entries:
                raise self._document.make_error(key_path, f"missing key `{name}` in `data`")
        return entries

    def _make_entries(self, data: dict[str, object], key_path: KeyPath) -> dict[str, DataEntry]:
        for name in data:
            if name not in self._names:
                raise self._document.make_error(
                    (*key_path, name), f"unknown key `{name}`; expected a declared set or parameter"
                )
        return {
            name: DataEntry(name, value, (*key_path, name), self._document, self._tables)
            for name, value in data.items()
        }

    def _read_instance(self, entries: dict[str, DataEntry]) -> InstanceData:
        problem = self._problem
        members = {name: read_dense_members(entries[name]) for name in problem.sets}
        labels = {name: LabelIndex(name, members[name]) for name in members}
        axes = {name: Axis(name, [labels[name]]) for name in labels}
        sparse = {}
        for name, declaration in problem.sparse.items():
            dense_sets = [labels[axis] for axis in declaration.sets]
            sparse[name] = read_sparse_members(entries[name], dense_sets)
            axes[name] = Axis(name, dense_sets, sparse[name])
        values = {
            name: read_values(entries[name], parameter, [axes[axis] for axis in parameter.axes])
            for name, parameter in problem.parameters.items()
        }
        return InstanceData(members, values, sparse)
