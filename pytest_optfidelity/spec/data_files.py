"""Lists the data files of a spec: the tables of its visible instance, and the entries under `files`."""

from collections import defaultdict
from hashlib import file_digest
from pathlib import PurePosixPath, PureWindowsPath

from pytest_optfidelity.ir.problem import DataFile
from pytest_optfidelity.spec.schema import FileEntry, SpecFile
from pytest_optfidelity.spec.tables.table_reader import is_table_reference
from pytest_optfidelity.spec.yaml_loader import YamlDocument

MAX_FILE_COUNT = 500
MAX_TOTAL_BYTES = 2**30


def list_data_files(spec_file: SpecFile, document: YamlDocument) -> tuple[list[DataFile], list[DataFile]]:
    """Return the data files of `spec_file` that an answer can read, and those reserved for a reference script."""
    table_symbols = defaultdict(list)
    for name, value in spec_file.instances[0].data.items() if spec_file.instances else ():
        if is_table_reference(value):
            table_symbols[value["table"] if isinstance(value, dict) else value].append(name)
    files = {}
    for path_text, symbols in table_symbols.items():
        name = _get_sandbox_name(path_text)
        files[name] = DataFile(name, (document.path.parent / path_text).absolute(), symbols=tuple(symbols))
    private_names, total_bytes = set(), 0
    for index, item in enumerate(spec_file.files):
        entry = FileEntry.model_validate({"path": item}) if isinstance(item, str) else item
        path, name = (document.path.parent / entry.path).absolute(), _get_sandbox_name(entry.name or entry.path)
        if name in files and files[name].path != path:
            raise document.make_error(
                ("files", index), f"duplicate file name `{name}` in `files`; set a unique `name` for each file"
            )
        try:
            if index >= MAX_FILE_COUNT or (total_bytes := total_bytes + path.stat().st_size) > MAX_TOTAL_BYTES:
                cause = f"`files` exceeds the limit of {MAX_FILE_COUNT} files or {MAX_TOTAL_BYTES >> 20} MiB"
                raise document.make_error(("files", index), cause)
            with path.open("rb") as file:
                document.files.setdefault(document.path.parent / entry.path, file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise document.make_error(("files", index), f"cannot read `{entry.path}`: {error.strerror}") from None
        files[name] = DataFile(name, path, entry.about.strip(), files[name].symbols if name in files else ())
        private_names |= {name} if entry.reference_only else set()
    public_files = [file for name, file in files.items() if name not in private_names]
    return public_files, [files[name] for name in sorted(private_names)]


def _get_sandbox_name(path_text: str) -> str:
    """Return `path_text` as a relative POSIX path, or only its last component if it is outside the spec directory."""
    path = PureWindowsPath(path_text)
    return path.name if path.anchor or ".." in path.parts else str(PurePosixPath(*path.parts))
