import json

import pytest

from pytest_optfidelity.cli import main


@pytest.fixture
def run_import(tmp_path, monkeypatch, capsys):
    """Return a function that writes `files`, imports them, and returns the exit status and the parsed output."""
    monkeypatch.chdir(tmp_path)

    def import_files(files, *arguments):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        status = main(["import", *(arguments or files), "--json"])
        output = capsys.readouterr()
        return status, json.loads(output.out) if output.out else output.err

    return import_files
