"""Runs the job file in the working directory, and writes the report file there."""

import ast
import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from pytest_optfidelity.frontends.python.capture.origins import SCRIPT_FILE, SCRIPT_MODULES
from pytest_optfidelity.frontends.python.capture.session import CaptureSession
from pytest_optfidelity.frontends.python.protocol import BUILD_FUNCTION_NAME, JOB_FILE, REPORT_FILE, ScriptJob
from pytest_optfidelity.frontends.python.static_analysis import (
    extract_build_function,
    find_first_attribute_line,
    find_uncalled_function,
)

_HANDLER_HOOK_NAME = "__caught__"
# The gurobipy methods that add constraints from a callback, so that the model depends on the solve.
_CALLBACK_METHODS = ("cbLazy", "cbCut")
_PULP_SOLVER_PACKAGES = ("clarabel", "coptpy", "gurobipy", "highspy", "ortools", "pyscipopt")


def create_session(adapters: Sequence[str]) -> CaptureSession:
    session = CaptureSession()
    # PuLP 4 imports every solver that is installed, which takes seconds. The substitute solver replaces them all.
    skipped_packages = _PULP_SOLVER_PACKAGES if {*adapters} - {"pandas"} == {"pulp"} else ()
    sys.modules.update(dict.fromkeys(skipped_packages))  # type: ignore[arg-type]
    # All adapters are imported before any patches, so that the substitute solver binds the original `milp`.
    for module in [import_module(f"pytest_optfidelity.frontends.python.adapters.{name}") for name in adapters]:
        module.install_hooks(session)
    for package in skipped_packages:
        del sys.modules[package]
    return session


def run_unsandboxed_worker(adapters: Sequence[str]) -> NoReturn:
    """Load `adapters` and run the job in this process, without the sandbox."""
    session = create_session(adapters)
    session.check_libraries()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    run_worker(session)


def run_worker(session: CaptureSession) -> NoReturn:
    job = ScriptJob(**json.loads(Path(JOB_FILE).read_text()))
    os.remove(JOB_FILE)
    session.start_job(job, os.open(REPORT_FILE, os.O_WRONLY))
    os.environ.pop("LD_LIBRARY_PATH", None)
    os.environ.update(HOME=os.getcwd(), TMPDIR=os.getcwd())
    sys.argv = [SCRIPT_FILE]
    try:
        returned = _execute_script(job, session)
    except SystemExit as error:
        if error.code or not session.has_solved_model:
            session.report_exception(error)
        returned = None
    except BaseException as error:
        session.report_exception(error)
    session.report_completion(returned)


def _execute_script(job: ScriptJob, session: CaptureSession) -> object:
    tree = ast.parse(job.source, SCRIPT_FILE)
    # The substring tests here and below save a traversal of the tree.
    if "cb" in job.source and (line := find_first_attribute_line(tree, _CALLBACK_METHODS)):
        session.reject_construct("constraints that a callback adds", line)
    if job.data is not None:
        tree = extract_build_function(tree) or tree
    session.tree = tree
    if "except" in job.source:
        _instrument_exception_handlers(tree)
    module = ModuleType(SCRIPT_MODULES[job.data is not None])
    sys.modules[module.__name__] = module
    vars(module).update({"__file__": "answer.py", _HANDLER_HOOK_NAME: session.record_handled_exception})
    exec(compile(tree, SCRIPT_FILE, "exec"), vars(module))
    if job.data is not None:
        tuple_sets = {name: list(map(tuple, job.data[name])) for name in job.tuple_set_names}
        return getattr(module, BUILD_FUNCTION_NAME)(job.data | tuple_sets)
    if not session.has_model and (name := find_uncalled_function(tree)):
        return getattr(module, name)()
    return None


def _instrument_exception_handlers(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.ExceptHandler):
            hook_call = ast.Expr(ast.Call(ast.Name(_HANDLER_HOOK_NAME, ast.Load()), [], []))
            node.body.insert(0, ast.fix_missing_locations(ast.copy_location(hook_call, node.body[0])))
