"""Each answer in a common style must parse to the same model as its plain numeric form, or be withheld."""

import pytest

from pytest_optfidelity import UnreadableAnswer, read_answer
from tests.support.cases import describe_parsed_model


def append_code(math, code):
    return f"{math}\n\n```python\nimport gurobipy as gp\nfrom gurobipy import GRB\n{code}\nm = gp.Model()\n```"


NETWORK = r"""### Parameters
- $N = \{0, 1, 2\}$: nodes
- $A$: set of arcs
- $C_{ij}$: capacity of arc $(i,j)$
### Variables
- $x_{ij} \ge 0$: flow from $i$ to $j$

$$\max \sum_{j \in N} x_{0j}$$
Subject to
$$0 \le x_{ij} \le C_{ij} \quad \forall (i,j) \in A$$
$$\sum_{j \in N} x_{ji} - \sum_{j \in N} x_{ij} = 0 \quad \forall i \in N \setminus \{0, 2\}$$
"""
CAPACITY_CODE = "capacity = [[0, 5, 2], [0, 0, 4], [0, 0, 0]]"
NUMERIC_NETWORK = "max x[0,1] + x[0,2]\ns.t.\nx[0,1] - x[1,2] = 0\n0 <= x[0,1] <= 5\n0 <= x[0,2] <= 2\n0 <= x[1,2] <= 4"
COVER = "min 2x_1 + 3x_2\ns.t.\nx_1 + x_2 >= 4\n"
PLACEHOLDER_BOUNDS = COVER + r"$$L_i \le x_i \le U_i \quad i = 1, 2$$"
NUMERIC_BOUNDS = COVER + "1 <= x_1 <= 9\nx_2 >= 0"
STOCK = r"""### Parameters
- $T = \{MEMBERS\}$: months
- $d_t$: demand in month $t$
### Variables
- $p_t \ge 0$: production in month $t$
- $s_t \ge 0$: stock at the end of month $t$

$$\min \sum_{t \in T} (3 p_t + s_t)$$
Subject to
$$s_t = s_{t-1} + p_t - d_t \quad \forall t \in T$$
"""
NUMERIC_STOCK = """min 3p_1 + 3p_2 + s_1 + s_2
s.t.
s_1 = s_0 + p_1 - 4
s_2 = s_1 + p_2 - 6
s_0 = 2
p_1, p_2, s_0, s_1, s_2 >= 0"""
TRIANGLE = r"""### Variables
- $x_{ij} \ge 0$: units of size $i$ that serve size $j$CONDITION

$$\min \sum_{i=1}^2 \sum_{j=1}^2 i x_{ij}$$
Subject to
$$\sum_{i=1}^2 x_{ij} = 3 \quad j = 1, 2$$
"""
NUMERIC_TRIANGLE = """min x[1,1] + 2x[2,1] + 2x[2,2]
s.t.
x[1,1] + x[2,1] = 3
x[2,2] = 3
x[1,1], x[2,1], x[2,2] >= 0"""
SHIPPING = r"""Let
- $S = \{1, 3\}$: suppliers
- $D = \{2\}$: customers
- $s_i$: surplus of supplier $i$ (positive integer)
- $c_{ij}$: cost per unit from $i$ to $j$
- $x_{ij} \ge 0$: units shipped

$$\min \sum_{i \in S} \sum_{j \in D} c_{ij} x_{ij}$$
Subject to
$$\sum_{j \in D} x_{ij} \le s_i \quad \forall i \in S$$
$$\sum_{i \in S} x_{ij} = 7 \quad \forall j \in D$$
"""
PLAIN = "max 3x + 2y\ns.t.\nx + y <= 4\nx, y >= 0\n"
PRODUCTS = r"""### Variables
- $x_i \ge 0$: amount of product $i \in \{1,2,3\}$

$$\max \sum_i x_i$$
### Constraints
1. Total: $\sum_i x_i \le 50$
2. ROW
3. First: $x_1 \le 40$
"""
NUMERIC_PRODUCTS = "max x_1 + x_2 + x_3\ns.t.\nx_1 + x_2 + x_3 <= 50\nx_1 <= 40\nx_1, x_2, x_3 >= 0\n"
ORDERING = r"""- $N = \{1,2,3\}$: stops
### Variables
- $u_i \ge 0$: position of stop $i$DECLARED_RANGE
- $z$: spread

$$\min z + \sum_{i \in N} \sum_{j \in N} 0 z$$
Subject to
$$u_i - u_j \le z \quad \forall i \ne j QUANTIFIER$$
"""
NUMERIC_ORDERING = "min z\ns.t.\nu_2 - u_3 <= z\nu_3 - u_2 <= z\nu_2, u_3 >= 0"
CONSERVATION = r"$$\sum_{j \in N} x_{ji} - \sum_{j \in N} x_{ij} = 0 \quad \forall i \in N \setminus \{0, 2\}$$"
ARC_SUMS = r"\sum_{(i,k) \in A} x_{ik} = \sum_{(k,j) \in A} x_{kj}"

GRID = r"""Variables: $x_{ij} \ge 0$, $i = 1,2$; $j = 1,2$

$$\max \sum_i \sum_j x_{ij}$$
s.t.
"""
NUMERIC_GRID = """max x[1,1] + x[1,2] + x[2,1] + x[2,2]
s.t.
x[1,1] + x[1,2] <= 10
x[2,1] + x[2,2] <= 20
x[1,1], x[1,2], x[2,1], x[2,2] >= 0"""
BOUNDED_SWITCH = "max x - y_1\ns.t.\n0 <= x <= 9\ny_1 in {0, 1}\n"
MINIMUM = "min 3x + 2y\ns.t.\nx + y >= 4"

VARIANTS = {
    "index that only a condition introduces": (
        append_code(NETWORK.replace(CONSERVATION, rf"$${ARC_SUMS} \quad \forall k \ne 0, 2$$"), CAPACITY_CODE),
        NUMERIC_NETWORK,
    ),
    "members in a label": (
        PRODUCTS.replace("ROW", r"For products 2 to 3: $x_i \le 9$"),
        NUMERIC_PRODUCTS + "x_2, x_3 <= 9",
    ),
    "parity in a quantifier": (PRODUCTS.replace("ROW", r"$x_i \le 9$ for even $i$"), NUMERIC_PRODUCTS + "x_2 <= 9"),
    "condition on two indices": (
        ORDERING.replace("DECLARED_RANGE", "").replace("QUANTIFIER", r",\; i, j > 1"),
        NUMERIC_ORDERING,
    ),
    "range from the declaration": (
        ORDERING.replace("DECLARED_RANGE", r", for $i = 2, \dots, 3$").replace("QUANTIFIER", ""),
        NUMERIC_ORDERING,
    ),
    "cyclic indices over a listed set": (
        PRODUCTS.replace("ROW", r"$x_i + x_{i-1} \ge 2$, where indices are cyclic"),
        NUMERIC_PRODUCTS + "x_1 + x_3 >= 2\nx_2 + x_1 >= 2\nx_3 + x_2 >= 2",
    ),
    "indexed set from the code": (
        append_code(
            "- $N_i$: neighbors of $i$\n"
            + PRODUCTS.replace("ROW", r"$\sum_{j \in N_i} x_j \ge 1$ for $i = 1, \dots, 2$"),
            "neighbors = {1: [1, 2], 2: [2, 3]}",
        ),
        NUMERIC_PRODUCTS + "x_1 + x_2 >= 1\nx_2 + x_3 >= 1",
    ),
    "data from a helper function": (
        append_code(
            NETWORK,
            "def add(i, j, c):\n    capacity[i, j] = c\ncapacity = {}\nadd(0, 1, 5)\nadd(0, 2, 2)\ncapacity[1, 2] = 4",
        ),
        NUMERIC_NETWORK,
    ),
    "count of a set's members": (
        PRODUCTS.replace("ROW", r"$x_2 \le n$, where $n$ is the number of products."),
        NUMERIC_PRODUCTS + "x_2 <= 3",
    ),
    "members with several words": (
        r"min $\sum_{i \in \{brown rice, oats\}} x_i$" "\ns.t.\n" r"$2x_{brown rice} + x_{oats} \ge 4$",
        "min x[brownrice] + x[oats]\ns.t.\n2x[brownrice] + x[oats] >= 4",
    ),
    "objective name before a colon": (PLAIN.replace("max", "maximize z:"), PLAIN),
    "objective name before a phrase": (PLAIN.replace("max", "Maximize Z, given by"), PLAIN),
    "declaration with an elided verb": (
        "Let $x \\ge 0$ be the desks made, and $y \\in \\{0,1\\}$ whether the shop opens.\n\nmax x - y\ns.t.\nx <= 5y",
        "max x - y\ns.t.\nx <= 5y\nx >= 0\ny in {0, 1}",
    ),
    "edge list": (append_code(NETWORK, "edges = [(0, 1, 5), (0, 2, 2), (1, 2, 4)]"), NUMERIC_NETWORK),
    "table columns with a fixed index": (
        "| Pattern | $a_{1p}$ | $a_{2p}$ |\n|-|-|-|\n| 1 | 2 | 1 |\n| 2 | 1 | 3 |\n\n"
        "min sum_p x_p\ns.t.\nsum_p a_{ip} x_p >= 6, i = 1, 2",
        "min x_1 + x_2\ns.t.\n2x_1 + x_2 >= 6\nx_1 + 3x_2 >= 6",
    ),
    "sign of all variables": (PLAIN.replace("x, y >= 0", "Non-negativity: all variables $\\ge 0$."), PLAIN),
    "sums over nodes and bounds over arcs": (append_code(NETWORK, CAPACITY_CODE), NUMERIC_NETWORK),
    "example entries with a default": (
        append_code(
            NETWORK + "\n### Data\nFor example, $C_{01}=5$, etc.\nIf a pair is not listed, $C_{ij}=0$.", CAPACITY_CODE
        ),
        NUMERIC_NETWORK,
    ),
    "zero entries that mark missing arcs": (
        append_code(
            NETWORK.replace("of arc $(i,j)$", "of arc $(i,j)$, and arcs with $C_{ij}=0$ are absent"), CAPACITY_CODE
        ),
        NUMERIC_NETWORK,
    ),
    "data built with update and continue": (
        append_code(
            NETWORK,
            "from itertools import combinations\ncapacity = {}\nfor i, j in combinations(range(3), 2):\n"
            "    if j == 1:\n        continue\n    capacity[i, j] = 2\n    capacity[i, j] += 2 * i\n"
            "capacity.update({(0, 1): 5})",
        ),
        NUMERIC_NETWORK,
    ),
    "bounds by name": (
        append_code(PLACEHOLDER_BOUNDS, "L = {1: 1, 2: 0}\nU = {1: 9, 2: GRB.INFINITY}"),
        NUMERIC_BOUNDS,
    ),
    "bounds by position": (append_code(PLACEHOLDER_BOUNDS, "lb = [1, 0]\nub = [9, float('inf')]"), NUMERIC_BOUNDS),
    "bounds as pairs": (append_code(PLACEHOLDER_BOUNDS, "bounds = {1: (1, 9), 2: (0, GRB.INFINITY)}"), NUMERIC_BOUNDS),
    "bounds as numbered scalars": (
        append_code(PLACEHOLDER_BOUNDS, "x1_lb, x1_ub = 1, 9\nx2_lb, x2_ub = 0, GRB.INFINITY"),
        NUMERIC_BOUNDS,
    ),
    "one bound for all entries": (
        append_code(COVER + "0 <= x_i <= U_i, i = 1, 2", "UB = 9"),
        COVER + "0 <= x_1 <= 9\n0 <= x_2 <= 9",
    ),
    "scalar bounds": (
        append_code("max 3x + 2y\ns.t.\nx + y <= 4\ny >= 0\nL_x <= x <= U_x", "x_lb, x_ub = 1, 3"),
        "max 3x + 2y\ns.t.\nx + y <= 4\ny >= 0\n1 <= x <= 3",
    ),
    "big-M from the code if none can be derived": (
        append_code("min x + y\ns.t.\nx <= M y\nx >= 2\ny in {0, 1}", "M = 50"),
        "min x + y\ns.t.\nx <= 50 y\nx >= 2\ny in {0, 1}",
    ),
    "months as periods": (
        append_code(
            STOCK.replace("MEMBERS", r"\text{Mar}, \text{Apr}") + r"with $s_{\text{Feb}} = 2$.",
            "demand = {'Mar': 4, 'Apr': 6}",
        ),
        NUMERIC_STOCK,
    ),
    "initial value for the first period": (
        append_code(STOCK.replace("MEMBERS", "1, 2") + "*(For $t=1$, $s_{t-1} = 2$)*", "demand = [4, 6]"),
        NUMERIC_STOCK,
    ),
    "index condition in a declaration": (
        TRIANGLE.replace("CONDITION", r" (allowed only when $i \ge j$)"),
        NUMERIC_TRIANGLE,
    ),
    "index condition under a declaration": (
        TRIANGLE.replace("CONDITION", "\n  - Defined only for sizes that fit (i.e., $j \\le i$)."),
        NUMERIC_TRIANGLE,
    ),
    "sets that partition a matrix": (
        append_code(
            SHIPPING,
            "cost = [[0, 5, 9], [8, 0, 1], [6, 2, 0]]\nsuppliers = [0, 2]\nsurplus = [4, 6]\n"
            "rows = [cost[i] for i in suppliers]",
        ),
        "min 5x[1,2] + 2x[3,2]\ns.t.\nx[1,2] + x[3,2] = 7\n0 <= x[1,2] <= 4\n0 <= x[3,2] <= 6",
    ),
    "coefficients described by row labels": (
        append_code(
            "Objective (minimize cost):\n$$\\min \\sum_{i=1}^2 c_i x_i$$\nSubject to\n"
            "Protein:\n$$\\sum_{i=1}^2 a_i x_i \\ge 8$$\nFiber:\n$$\\sum_{i=1}^2 b_i x_i \\ge 9$$",
            "fiber = [1, 5]\ncost = [2, 3]\nprotein = [7, 4]",
        ),
        "min 2x_1 + 3x_2\ns.t.\n7x_1 + 4x_2 >= 8\nx_1 + 5x_2 >= 9",
    ),
    "indicator function": (
        r"min $\sum_{t=1}^3 x_t$"
        "\ns.t.\n"
        r"$\sum_{t=1}^3 \mathbb{1}(t \ge 2) x_t + \mathbf{1}_{\{2 > 1\}} x_1 \cdot 2 \ge 4$",
        "min x_1 + x_2 + x_3\ns.t.\n2x_1 + x_2 + x_3 >= 4",
    ),
    "LaTeX section headings": (
        "\\section*{Parameters}\n$k = 4$: binary-coded limit\n\\section*{Variables}\n$x \\ge 0$, $y \\ge 0$\n"
        "\\section*{Objective}\n$$\\max 3x + 2y$$\n\\section*{Constraints}\n$$x + y \\le k$$\n"
        "\\section*{Solution}\n$$x = 4$$",
        PLAIN,
    ),
    "bound in the last table cell": (
        "max 3x + 2y\n\nConstraints\n\n| Term | Meaning | Limit |\n|-|-|-|\n| $x+y$ | all staff | $\\le 4$ |\n"
        "| $x$ | day staff | $\\ge 0$ |\n| $y$ | night staff | $\\ge 0$ |",
        PLAIN,
    ),
    "unit letter after a value": ("Parameters:\n- $K = 4$ t.\n\n" + PLAIN.replace("4", "K"), PLAIN),
    "compound unit in a description": (
        "Parameters:\n- $K$: storage limit (4 euros/$m^3$).\n\n" + PLAIN.replace("4", "K"),
        PLAIN,
    ),
    "sign after the word variable": (
        "Variables:\n- $x$: Continuous variable $\\ge 0$. Desks.\n- $y$: Continuous variable $\\ge 0$. Chairs.\n\n"
        + PLAIN.replace("x, y >= 0", ""),
        PLAIN,
    ),
    "domain word of another symbol in a label": (
        "max x - y\n\nConstraints:\n- **Link (connecting $x$ to binary $y$):**\n  $$x \\le 5y$$\n- $y \\in \\{0,1\\}$",
        "max x - y\ns.t.\nx <= 5y\ny in {0, 1}",
    ),
    "subscript that ends in an index letter": (
        r"max $3x_{\text{Ni}} + 2x_{\text{Zinc}}$" "\ns.t.\n" r"$x_{\text{Ni}} + x_{\text{Zinc}} \le 4$",
        "max 3x_Ni + 2x_Zinc\ns.t.\nx_Ni + x_Zinc <= 4",
    ),
    "starred solution with an escaped asterisk": (PLAIN + "\nWe obtain\n$$x^\\* = 4, y^\\* = 0$$", PLAIN),
    "relation as an adjective": (PLAIN + "\nSo the one “≤” constraint is tight.", PLAIN),
    "example in a conditional remark": (PLAIN + "\nIf you have bounds (e.g., $x \\le 1$), add them.", PLAIN),
    "expression listed before its row": (
        PLAIN.replace("x + y <=", "Hours needed:\n- $x + y$\n\nSo:\n\nx + y <="),
        PLAIN,
    ),
    "translated phrase": (PLAIN.replace("x + y <=", "- “half more than $x$” = $1.5x$\n\nx + y <="), PLAIN),
    "unit in arithmetic": (
        "- Cost: $2 \\text{ lbs} \\times 0.5 = 1$\n\n" + PLAIN.replace("s.t.", "Constraints:\nFlour. Max 4 lbs."),
        PLAIN,
    ),
    "conditions after the rows of one line": (
        GRID + r"$$\sum_j x_{ij} \le 10 \ (i = 1), \quad \sum_j x_{ij} \le 20 \ (i = 2)$$",
        NUMERIC_GRID,
    ),
    "conditions before the rows of one line": (
        GRID + r"$$(i = 1) \quad \sum_j x_{ij} \le 10, \quad (i = 2) \quad \sum_j x_{ij} \le 20$$",
        NUMERIC_GRID,
    ),
    "range in a table cell": (
        "| Variable | Meaning | Bounds |\n|---|---|---|\n| $x$ | desks | 0 to 3 |\n\n" + PLAIN,
        PLAIN + "\nx <= 3",
    ),
    "sense after the objective": ("Objective: $Z = 3x + 2y \\to \\min$\n\nConstraints: $x + y \\ge 4$", MINIMUM),
    "sense of the main clause": (
        "To maximize profit we minimize cost:\n$$Z = 3x + 2y$$\n\nConstraints: $x + y \\ge 4$",
        MINIMUM,
    ),
    "integrality as a negated fraction": (
        "We assume $x$ and $y$ cannot be fractional.\n\n" + MINIMUM,
        MINIMUM + "\nx, y integer",
    ),
    "domains as bare list items": (
        "min 3x + 2y\n\nConstraints:\n1. $x + y \\ge 4$\n2. Non-negativity\n3. Integrality",
        MINIMUM + "\nx, y >= 0\nx, y integer",
    ),
    "system of rows in a brace": (
        "min 3x + 2y\ns.t.\n" r"$$\left\{\begin{array}{l} x + y \ge 4 \\ x - y \le 2 \end{array}\right.$$",
        MINIMUM + "\nx - y <= 2",
    ),
    "relation in words": ("min 3x + 2y\ns.t.\nx + y must be at least 4\nx <= 9", MINIMUM + "\nx <= 9"),
    "factors of the right side in parentheses": (MINIMUM + " (2 * 2)", MINIMUM),
    "equation number with a letter": ("min 3x + 2y\ns.t.\n$$x + y \\ge 4 \\qquad (2a)$$", MINIMUM),
    "domain as an open list": (MINIMUM + "\nx, y = 0, 1, 2, ...", MINIMUM + "\nx, y >= 0\nx, y integer"),
    "dropped integrality": (
        MINIMUM + "\nx, y >= 0; we drop the requirement that x, y be integer",
        MINIMUM + "\nx, y >= 0",
    ),
    "cases of a variable": (
        BOUNDED_SWITCH + r"$$x \le \begin{cases} 5 & y_1 = 1 \\ 2 & y_1 = 0 \end{cases}$$",
        BOUNDED_SWITCH + "x <= 5 if y_1 = 1\nx <= 2 if y_1 = 0",
    ),
    "denied integrality": ("Neither $x$ nor $y$ needs to be an integer.\n\n" + MINIMUM, MINIMUM),
}


@pytest.mark.parametrize(("answer", "numeric_answer"), VARIANTS.values(), ids=VARIANTS)
def test_variant_parses_to_numeric_model(answer, numeric_answer):
    assert describe_parsed_model(answer, part="math") == describe_parsed_model(numeric_answer)


WITHHELD_ANSWERS = {
    "range by position": (PRODUCTS.replace("ROW", r"For the last product: $x_i \le 9$"), "range of `i`"),
    "range by adjective": (PRODUCTS.replace("ROW", r"$x_i \le 9$ for the frozen products."), "range of `i`"),
    "range by relative clause": (
        PRODUCTS.replace("ROW", "For each product $i$ that needs cooling:\n$$x_i \\le 9$$"),
        "range of `i`",
    ),
    "omitted rows": (PRODUCTS.replace("ROW", r"$x_2 \le 9$, and similarly for the rest."), "every constraint"),
    "vertical ellipsis": (PRODUCTS.replace("ROW", "$$x_2 \\le 9 \\\\ \\vdots \\\\ x_3 \\le 9$$"), "every constraint"),
    "numbered label that is no member": (PRODUCTS.replace("ROW", r"$x_{dog1} = x_{dog2}$"), "out-of-range index"),
    "objective name without a definition": ("max z\ns.t.\nx + y <= 4\nx, y >= 0", "objective `z`"),
    "prohibition in words": (PRODUCTS.replace("ROW", "Product 2 cannot be made."), "constraint in words"),
    "lazy constraint": (PRODUCTS.replace("ROW", "Conflicts (added lazily in a callback)."), "constraint in words"),
    "data from a helper function that cannot be evaluated": (
        append_code(NETWORK, "def add(i, j):\n    capacity[i, j] = load(i, j)\ncapacity = {(1, 2): 4}\nadd(0, 1)"),
        "is not defined",
    ),
    "optional row in parentheses": (PLAIN + "(Optionally also $x \\le 1$ to limit desks.)", "offered as an option"),
    "only example entries": (
        NETWORK + "\n### Data\nFor example, $C_{01}=5$, $C_{12}=4$.",
        "every entry of `C`, found 2",
    ),
    "single entry": (
        "- $v_i$: value of item $i$\n\n$v_{dog} = 6$\n\nmax sum_i v_i x_i\ns.t.\nsum_i x_i <= 1",
        "every entry of `v`, found 1",
    ),
    "letter among numbered members": ("max x[s,1] + x[1,2]\ns.t.\nx[s,1] + x[2,1] <= 4", "index `s`"),
    "member in a row's label": (GRID + r"- Plant 1: $\sum_j x_{ij} \le 10$", "range of `i`"),
    "domain with an exception": (MINIMUM + "\n\nAll variables except $y$ are integers.", "domains in symbols"),
    "arrow to a row with fewer symbols": (MINIMUM + "\n4x + 3y <= 24 => x <= 6", "logical constraint or a derivation"),
    "factor in words": (MINIMUM + "\nx <= 0.6 (all items), where all items = x + y", "line 4"),
    "letter as a times sign": ("min 3 x a + 2 x b\ns.t.\na + b >= 4", "found `x`"),
    "prohibited fractions": (MINIMUM + "\nNo fractional desks are allowed.", "domain is mentioned"),
    "parity in words": (MINIMUM + "\nx is even", "constraint in words"),
    "added limit in words": (MINIMUM + "\nIn addition, at most 7 desks are made.", "constraint in words"),
    "row that is not enforced": (MINIMUM + "\nx <= 1 (not enforced)", "offered as an option"),
    "struck-through row": (MINIMUM + "\n~~x <= 1~~", "line 4"),
    "rows of alternative cases": (
        MINIMUM + "\n\n**Case 1:** new oven\n$$x \\le 5$$\n**Case 2:** old oven\n$$x \\le 2$$",
        "offered as an option",
    ),
    "rows that cannot both hold": (MINIMUM + "\n- $x \\le 4$ and $y \\le 3$ cannot both hold", "cannot both hold"),
    "disjunction across list items": (
        MINIMUM + "\n- Either $x \\le 1$\n- or $y \\le 3$",
        "alternatives of the disjunction",
    ),
    "withdrawn row": (MINIMUM + "\nx <= 2\n\nThe last constraint is not required, so we drop it.", "correction"),
    "objective terms in a list": (
        "Maximize revenue minus cost:\n- Revenue: $9x + 8y$\n- Cost: $7x + 6y$\n\nSubject to:\n$$x + y \\le 8$$",
        "list of terms",
    ),
}


@pytest.mark.parametrize(("answer", "cause"), WITHHELD_ANSWERS.values(), ids=WITHHELD_ANSWERS)
def test_incomplete_or_ambiguous_answer_raises_error(answer, cause):
    with pytest.raises(UnreadableAnswer, match=cause):
        read_answer(answer, part="math")


FOUR_ENTRIES = "Let $x_i \\ge 0$, $i = 1, \\dots, 4$.\n\n$$\\min \\sum_{i=1}^4 x_i$$\ns.t.\n- "
NUMERIC_FOUR_ENTRIES = "min x_1 + x_2 + x_3 + x_4\ns.t.\nx_1, x_2, x_3, x_4 >= 0\n"


@pytest.mark.parametrize(
    ("row", "numeric_row"),
    [
        (r"$x_i \ge 2$ ($i$ odd)", "x_1, x_3 >= 2"),
        (r"$x_i \ge 2$ for $i = 1, 2$ and $4$", "x_1, x_2, x_4 >= 2"),
        (r"$x_i \ge 2$ for $i = 1$ and $i = 3$", "x_1, x_3 >= 2"),
        (r"$x_i \ge 2$ for $i$ = 1 through 3", "x_1, x_2, x_3 >= 2"),
        (r"$x_i \ge 2$ for $i = 2-4$", "x_2, x_3, x_4 >= 2"),
        (r"$x_i \ge 2$ for $i = 4, \dots, 2$", "x_2, x_3, x_4 >= 2"),
        (r"$x_1, \dots, x_3 \ge 2$", "x_1, x_2, x_3 >= 2"),
        (r"$x_4 + \dots + x_2 \ge 2$", "x_2 + x_3 + x_4 >= 2"),
        (r"$\sum x_i \ge 2$ for $i = 1, 2$", "x_1 + x_2 >= 2"),
        (r"$\sum_{i<j} (x_i + x_j) \ge 2$", "3x_1 + 3x_2 + 3x_3 + 3x_4 >= 2"),
    ],
)
def test_index_range_selects_expected_entries(row, numeric_row):
    assert describe_parsed_model(FOUR_ENTRIES + row) == describe_parsed_model(NUMERIC_FOUR_ENTRIES + numeric_row)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (r"$x_i \ge 2$ (weekends only)", "range of `i`"),
        (r"$x_i \ge 2$ after month 2", "range of `i`"),
        (r"$x_i \ge 2$ for the first two products", "range of `i`"),
        (r"$x_i \ge 2$ for all $i$ greater than 2", "index range in symbols"),
        (r"$x_i \ge 2$ for $i \in 1:3$", "before `3`"),
        (r"$x_i \ge 2$ for $i \in [1, 3)$", "half-open"),
        (r"$x_i \ge 2$ for $i = 1, \dots, 2, 4$", "equally spaced"),
        (r"$x_1 + x_3 + \dots + x_7 \ge 2$", "step of 2"),
        (r"$x_1 - x_2 + \dots - x_4 \ge 2$", "alternating signs"),
    ],
)
def test_unsupported_index_range_raises_error(row, cause):
    with pytest.raises(UnreadableAnswer, match=cause):
        read_answer(FOUR_ENTRIES + row)
