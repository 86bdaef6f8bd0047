"""The supported modelling libraries, and detection of those that a script imports."""

import re
from importlib.util import find_spec
from typing import NamedTuple

from pytest_optfidelity.errors import MissingLibraryError

_MODULE = r"\w[\w.]*(?: +as +\w+)?"
_IMPORT = re.compile(
    rf"(?:^|;)[ \t]*(?:from +(\w[\w.]*) +import +[\w(*\\]|import +({_MODULE}(?: *, *{_MODULE})*) *(?=$|[#;]))", re.M
)


class Library(NamedTuple):
    # A module of `adapters`.
    adapter: str
    package: str
    # For a package with several interfaces, the substrings that identify this one.
    keywords: tuple[str, ...] = ("",)

    def require_installed(self) -> None:
        if find_spec(self.package) is None:
            raise MissingLibraryError(
                f"The script uses {self.package}, which is not installed: pip install {self.package}"
            )
        if self.adapter == "pywraplp" and find_spec("ortools.linear_solver.pywraplp") is None:
            raise MissingLibraryError(
                "The script uses pywraplp, which OR-Tools 10 removed. OR-Tools 9 requires Python 3.14."
            )


LIBRARIES = (
    Library("gurobi", "gurobipy"),
    Library("copt", "coptpy"),
    Library("pulp", "pulp"),
    Library("pyomo", "pyomo"),
    Library("cvxpy", "cvxpy"),
    Library("pyscipopt", "pyscipopt"),
    Library("highspy", "highspy"),
    Library("docplex", "docplex", ("docplex.mp",)),
    Library("linopy", "linopy"),
    Library("pywraplp", "ortools", ("pywraplp",)),
    Library("cp_sat", "ortools", ("cp_model",)),
    Library("mathopt", "ortools", ("math_opt",)),
    Library("scipy", "scipy", ("linprog", "milp")),
)
# Optimization packages that have no adapter, or have unsupported interfaces. Unlisted packages are not solvers.
UNSUPPORTED_PACKAGES = frozenset(
    """amplpy casadi cplex cpmpy cvxopt cylp deap docplex gams gamspy gekko glpk hexaly localsolver minizinc mip mosek
    nlopt optlang ortools picos pymoo pymprog pyoptinterface pyvrp rsome scipy swiglpk xpress z3""".split()  # noqa: SIM905
)


def find_imported_packages(source: str) -> set[str]:
    """Return the top-level packages that `source` imports. A regex is used, since a truncated script does not parse."""
    modules = (
        module
        for from_module, module_list in _IMPORT.findall(source)
        for module in (from_module or module_list).split(",")
    )
    return {module.split()[0].partition(".")[0] for module in modules}


def detect_libraries(source: str) -> tuple[Library, ...]:
    packages = find_imported_packages(source)
    return tuple(
        library
        for library in LIBRARIES
        if library.package in packages and any(keyword in source for keyword in library.keywords)
    )
