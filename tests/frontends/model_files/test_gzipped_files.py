import gzip

import pytest

from pytest_optfidelity import SpecError, diff, load_spec
from pytest_optfidelity.cli import main
from pytest_optfidelity.util import files

MODELS = {
    "mix.lp.gz": "\ufeffMaximize\r\n 3 x\r\nSubject To\r\n cap: x <= 4\r\nEnd\r\n",
    "mix.MPS.GZ": "OBJSENSE MAX\nROWS\n N obj\n L cap\nCOLUMNS\n x obj 3 cap 1\nRHS\n rhs cap 4\nENDATA\n",
}
COMPRESSED_LP = gzip.compress(MODELS["mix.lp.gz"].encode())


@pytest.fixture(params=MODELS)
def model_path(request, tmp_path):
    (path := tmp_path / request.param).write_bytes(gzip.compress(MODELS[request.param].encode()))
    return path


def test_gzipped_file_is_loaded_directly_and_as_reference(model_path, tmp_path):
    (spec_path := tmp_path / "mix.yaml").write_text(f"description: Mix.\nreference: {model_path.name}\n")
    assert [load_spec(path).references[0].optimum for path in (model_path, spec_path)] == [12, 12]


@pytest.mark.parametrize(
    ("command", "file_count", "expected"), [("diff", 2, "equivalent"), ("score", 2, "equivalent"), ("read", 1, "3 x")]
)
def test_command_accepts_gzipped_file(command, file_count, expected, model_path, capsys):
    assert main([command, *[str(model_path)] * file_count]) == 0
    assert expected in capsys.readouterr().out


def test_import_accepts_gzipped_file(model_path, tmp_path, monkeypatch):
    (tmp_path / "mix.md").write_text("Mix.")
    monkeypatch.chdir(tmp_path)
    assert main(["import", model_path.name]) == 0
    assert load_spec(next(tmp_path.rglob("mix.yaml"))).references[0].optimum == 12


@pytest.mark.parametrize(
    "content",
    [b"Maximize", COMPRESSED_LP[:-12], COMPRESSED_LP[:-8] + bytes(8), COMPRESSED_LP[:10] + b"\xff" * 40],
    ids=["uncompressed", "truncated", "checksum", "deflate"],
)
def test_corrupt_gzip_file_is_rejected(content, tmp_path):
    (path := tmp_path / "model.lp.gz").write_bytes(content)
    with pytest.raises(SpecError, match="invalid gzip file"):
        diff(path, path)


def test_decompressed_size_is_limited(model_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_DECOMPRESSED_BYTES", 20)
    with pytest.raises(SpecError, match="decompressed file exceeds the limit of 20 bytes"):
        load_spec(model_path)
