import textwrap

import pytest

from pytest_optfidelity import load_spec


@pytest.fixture
def load_text(tmp_path):
    """Return a function that writes a spec and its CSV tables, and loads the spec."""

    def load_spec_text(text, **tables):
        for name, content in tables.items():
            (tmp_path / f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        (tmp_path / "spec.yaml").write_text(textwrap.dedent(text), "utf-8")
        return load_spec(tmp_path / "spec.yaml")

    return load_spec_text
