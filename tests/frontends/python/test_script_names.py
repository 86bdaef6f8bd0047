import pytest

START = "import gurobipy as gp\nm = gp.Model()"
PAIRS = [(0, 0), (0, 1), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    ("declaration", "family", "indices"),
    [
        ("v = m.addVars(2, 2, name='x')", "x", PAIRS),
        ("x = m.addVars(2, 2)", "x", PAIRS),
        ("x = m.addMVar((2, 2))", "x", PAIRS),
        ("v = [[m.addVar(name=f'x{i}{j}') for j in range(2)] for i in range(2)]", "x", PAIRS),
        ("v = [m.addVar(name=f'x_{i}_{j}') for i in range(2) for j in range(2)]", "x", PAIRS),
        ("for i in 10, 11: m.addVar(name=f'x_{i}')", "x", [(10,), (11,)]),
        ("v = {k: m.addVar(name=f'x_{k}') for k in ('A1', 'A2')}", "x", [("A1",), ("A2",)]),
        ("v = [m.addVar(name=f'buy_{k}') for k in ('Apple', 'Avocado')]", "buy", [("Apple",), ("Avocado",)]),
        ("buy = [m.addVar(name=k) for k in ('Apple', 'Banana')]", "buy", [("Apple",), ("Banana",)]),
        ("x = {}\nfor i in 1, 2:\n    v = m.addVar()\n    x[i] = v", "x", [(1,), (2,)]),
        ("v = [m.addVar(name=f'x{i}') for i in range(1)]", "x", [(0,)]),
        ("v = m.addVars(1, name='x')", "x", [(0,)]),
        ("class A:\n    def __init__(self): self.x = m.addVars(2)\nA()", "x", [(0,), (1,)]),
        ("v = [[m.addVar(name=f'x{i + 1}{j + 1}') for j in range(2)] for i in range(2)]", "x", PAIRS),
        ("v = m.addVar(name='x1')", "x1", [()]),
        ("chairs = m.addVar()", "chairs", [()]),
    ],
)
def test_declaration_determines_family_and_index(read_model, declaration, family, indices):
    assert [(column.family, column.index) for column in read_model(START, declaration).columns] == [
        (family, index) for index in indices
    ]


@pytest.mark.parametrize(
    "declaration",
    [
        "a = m.addVar(name='x')\nb = m.addVar(name='x')",
        "a, b = m.addVar(), m.addVar()",
        "a, b = (m.addVar(name=name) for name in 'ab')",
        "def new(name): return m.addVar(name=name)\np = new('a')\nq = new('b')",
    ],
)
def test_separate_declarations_create_distinct_families(read_model, declaration):
    model = read_model(START, declaration)
    assert len({column.family for column in model.columns}) == len(set(model.names)) == 2
    assert not any(column.index for column in model.columns)


def test_description_contains_names_and_comment(read_model):
    declarations = """
        # Variables
        a = m.addVar(name="x # 1")  # chairs made
        b = m.addVar()

        # tables made
        c = m.addVar()
    """
    model = read_model(START, declarations)
    assert [column.description for column in model.columns] == ["a; x # 1; chairs made", "b", "c; tables made"]
    assert [column.declaration.line for column in model.columns] == [5, 6, 9]


def test_each_statement_maps_to_one_source(read_model):
    statements = """
        x = m.addVars(3, ub=5, name="x")
        y = m.addVar(lb=1, name="y")
        b = m.addVar(vtype="B")
        for i in range(3):
            m.addConstr(
                x[i] <= y, f"link_{i}")
        m.addConstrs(x[i] >= b for i in range(3))
        def add(row): m.addConstr(row)
        add(y <= 7)
        add(y <= 8)
        m.setObjective(y)
    """
    model = read_model(START, statements)
    rows = [model.get_row_source(row) for row in range(model.row_count)]
    assert {(source.family, source.line, source.is_implicit): rows.count(source) for source in rows} == {
        ("link", 8, False): 3,
        ("line_10", 10, False): 3,
        ("line_12", 12, False): 1,
        ("line_13", 13, False): 1,
        ("x_lower", 4, True): 3,
        ("x_upper", 4, False): 3,
        ("y_lower", 5, False): 1,
    }
    assert (model.objective.line, model.objective.text) == (14, "m.setObjective(y)")


def test_zero_bound_is_explicit_without_library_default(read_model):
    model = read_model("import pulp\np = pulp.LpProblem()\np += pulp.LpVariable('x', 0)")
    assert not model.get_row_source(0).is_implicit


def test_library_slack_column_is_marked_generated(read_model):
    model = read_model(START, "x = m.addVar()\nm.addRange(x, 1, 2)")
    assert [column.is_generated for column in model.columns] == [False, True]


def test_container_of_two_families_adds_no_index(read_model):
    model = read_model(START, "tasks = {i: (m.addVar(name=f'start_{i}'), m.addVar(name=f'end_{i}')) for i in (1, 2)}")
    assert [(column.family, *column.index) for column in model.columns] == [
        ("start", 1),
        ("end", 1),
        ("start", 2),
        ("end", 2),
    ]


def test_pyomo_block_index_prefixes_variable_index(read_model):
    model = read_model("""
        import pyomo.environ as pyo
        m = pyo.ConcreteModel()
        m.b = pyo.Block([1, 2], rule=lambda b, i: b.add_component("x", pyo.Var(["a"], doc="stock")))
    """)
    assert [(column.family, *column.index) for column in model.columns] == [("b.x", 1, "a"), ("b.x", 2, "a")]
    assert "stock" in model.columns[0].description
