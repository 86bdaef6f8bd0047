"""Reads the spec metadata that prompts and test collection require, without importing a solver."""

from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from pytest_optfidelity.config.terms import Terms
from pytest_optfidelity.ir.problem import Problem
from pytest_optfidelity.spec.data_files import list_data_files
from pytest_optfidelity.spec.instances import InstanceReader
from pytest_optfidelity.spec.schema import SpecFile
from pytest_optfidelity.spec.variants import resolve_variants
from pytest_optfidelity.spec.yaml_loader import YamlDocument


@dataclass(frozen=True, eq=False)
class SpecMetadata:
    path: Path
    # SHA-256 of the spec's text and of the files that it references, independent of line endings.
    digest: str
    title: str
    difficulty: str | None
    tags: tuple[str, ...]
    description: str
    # Until the spec is loaded, this lacks the random instances.
    problem: Problem
    terms: Terms
    # The reason that every answer is expected to fail, or None.
    xfail: str | None
    # The spec has no reference model, so only an answer's optimum is checked.
    is_optimum_only: bool

    @property
    def name(self) -> str:
        return self.path.stem


class ParsedSpec:
    """A spec whose schema and data are validated, and whose statements are not yet parsed."""

    def __init__(self, path: Path) -> None:
        self.document = document = YamlDocument(path)
        if not isinstance(document.value, dict):
            raise document.make_error((), "the spec must be a mapping, with keys such as `description` and `variables`")
        self.spec_file = spec_file = document.validate_value(SpecFile, document.value)
        self.instance_reader = InstanceReader(spec_file, document)
        self.variants = resolve_variants(spec_file, document)
        problem = self.instance_reader.read_problem()
        if spec_file.random:
            # One draw checks the ranges, and reads the tables that the digest must cover.
            self.instance_reader.draw_instance(0)
        answer_files, self.reference_only_files = list_data_files(spec_file, document)
        self.metadata = SpecMetadata(
            path,
            compute_digest("".join([document.text, *document.files.values()])),
            spec_file.title or path.stem,
            spec_file.difficulty,
            tuple(spec_file.tags),
            spec_file.description,
            replace(problem, files=tuple(answer_files)),
            Terms(thresholds=spec_file.thresholds, verdict=spec_file.verdict, pass_rate=spec_file.pass_rate),
            spec_file.xfail,
            not self.variants,
        )


def read_spec_metadata(path: Path) -> SpecMetadata:
    return ParsedSpec(path).metadata


def compute_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
