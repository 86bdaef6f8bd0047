"""The effects of a run on the process that calls `pytest.main`."""

import sys

HOST_SCRIPT = """
import gc, sys, pytest
def get_state():
    return gc.get_threshold(), gc.get_freeze_count(), gc.isenabled()
state = get_state()
assert pytest.main(["--llm=answers:right"]) == 0
assert get_state() == state
assert not [finder for finder in sys.meta_path if type(finder).__module__.startswith("pytest_optfidelity")]
print("loader:", type(sys.modules["pytest_optfidelity.runner.sample_job"].__loader__).__name__)
"""


def test_run_restores_host_state_and_imports_without_assertion_rewriting(project, pytester):
    result = pytester.run(sys.executable, "-c", HOST_SCRIPT)
    assert result.ret == 0
    assert result.outlines[-1] == "loader: SourceFileLoader"
