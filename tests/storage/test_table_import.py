"""`add_table` on a user's own DataFrames, CSV files and workbooks."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import apply_mutation, draw_mutations
from hypothesis import given, settings
from typer.testing import CliRunner

import pymoo_stop as stop
from pymoo_stop.cli import app

CLEAN = "rpm,share,metal,cost\n1500,0.15,tin,7.5\n800,0.011,lead,-3.25\n"
CLEAN_ROWS = [[1500, 0.15, "tin", 7.5], [800, 0.011, "lead", -3.25]]


def import_table(table, **options):
    return stop.KnowledgeBase().add_table(table, **({"minimize": "cost"} | options))


def import_text(directory, text, **options):
    (directory / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_table(directory / "table.csv", **options)


def get_rows(run):
    return [[*run.space.decode(x), f] for x, f in zip(run.points.x, run.points.f.tolist(), strict=True)]


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        ("sep=;\nrpm;share;metal;COST\n1.500;15 %;tin;7,5\n;;;\n800;1,1%;lead;\u22123,25\n", {}),
        ('Objective,cost\n\nrpm,share,metal,cost\n"1,500",15%,tin,$7.50\n800,1.1%, "lead" ,-3.25E+00\n', {}),
        ("Runs by cost\n" + CLEAN.replace(",", "   "), {}),
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
        (",rpm,share,metal,cost,,\n0,1500,0.15,tin,7.5,,\n1,800,0.011,lead,-3.25,,\nTotal,,,,4.25,,\n", {}),
    ],
)
def test_saved_variants_equal_clean_file(tmp_path, text, options):
    (run,) = import_text(tmp_path, text, **options)
    assert run.space.names == ("rpm", "share", "metal") and get_rows(run) == CLEAN_ROWS


@pytest.mark.parametrize(
    ("options", "expected"), [({"decimal": ","}, 1500), ({"thousands": "."}, 1500), ({"decimal": "."}, 1.5)]
)
@pytest.mark.parametrize("separator", ";\t")
def test_ambiguous_number_is_refused_until_option_resolves_it(tmp_path, separator, options, expected):
    text = "rpm;cost\n1.500;7\n800;4\n".replace(";", separator)
    with pytest.raises(stop.InputError, match=r"line 2: 1\.500 in rpm .* decimal=.* thousands="):
        import_text(tmp_path, text)
    assert import_text(tmp_path, text, **options)[0].points.x[:, 0].tolist() == [expected, 800]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"minimize": "price"}, "no header was found.*price"),
        (CLEAN.replace("7.5", "high"), {}, "line 2: cost must be a number; got 'high'"),
        (CLEAN + "8OO,0.2,tin,1\n", {}, "line 4: rpm must be a number.*ignore='rpm'"),
        (CLEAN + "900,0.2", {}, "line 4 has 2 cells"),
        (CLEAN + "900,20%,tin,1\n5,25,tin,1\n", {}, "line 5: share has percentages"),
        ("x;cost\n0.5;1,5\n", {}, "0.5 in line 2 has a decimal point, and 1,5"),
        ("x,x,cost\n1,2,3\n", {}, "column x twice"),
        ("dd,DD,cost\n1,2,3\n", {"variables": "Dd"}, r"any of the columns \['dd', 'DD'\]"),
        (CLEAN, {"variables": ["rpm", "cost"]}, "more than one role"),
        (CLEAN, {"variables": {"share": "integer"}}, "line 2: '0.15' is not valid for the integer"),
        (CLEAN, {"variables": {"metal": ["tin", "gold"]}}, "line 3: metal must be exactly one of"),
        (CLEAN, {"features": "rpm"}, "feature rpm changes"),
        (CLEAN, {"constraints": "rpm <= fast"}, "no column 'rpm <= fast'"),
        (CLEAN, {"sheet": "a"}, "sheet applies only"),
        (CLEAN.replace("tin", "Zinn ü").encode("cp1252"), {}, "encoding="),
    ],
)
def test_invalid_table_is_refused_with_cause(tmp_path, text, options, message):
    with pytest.raises(stop.InputError, match=message):
        import_text(tmp_path, text, **options)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=settings().max_examples * 3)
@given(draw_mutations(len(CLEAN)))
def test_arbitrary_bytes_give_run_or_input_error(tmp_path_factory, mutation):
    try:
        (run,) = import_text(tmp_path_factory.getbasetemp(), apply_mutation(CLEAN.encode(), mutation))
        assert 1 <= len(get_rows(run)) <= 3
    except stop.InputError as error:
        assert "table.csv" in str(error)


def test_workbook_sheet_is_found_or_chosen(tmp_path):
    header = ["rpm", "share", "metal", "Cost", "measured"]
    rows = [["Trials"], [], header, *([*row, datetime.date(2026, 1, 1)] for row in CLEAN_ROWS)]
    path = write_workbook(tmp_path / "one.xlsx", notes=[["About", "cost study"]], data=rows)
    assert get_rows(import_table(path)[0]) == CLEAN_ROWS
    path = write_workbook(tmp_path / "two.xlsx", monday=rows, tuesday=rows[:-1])
    with pytest.raises(stop.InputError, match=r"\['monday', 'tuesday'\].*sheet="):
        import_table(path)
    assert [import_table(path, sheet=sheet)[0].spent for sheet in ("tuesday", 1)] == [1, 2]
    path.write_text(CLEAN)
    with pytest.raises(stop.InputError, match="not a readable workbook"):
        import_table(path)


def test_names_and_options_keep_their_case(tmp_path):
    text = "d,D,additive,cost\n1,5,Co,9\n2,6,CO,1\n3,7,NA,5\n"
    with pytest.warns(UserWarning, match=r"\['Co', 'CO'\] differ only in case"):
        (run,) = import_text(tmp_path, text)
    assert run.space.names == ("d", "D", "additive") and run.space.options == {2: ("Co", "CO", "NA")}
    (run,) = import_text(tmp_path, text, variables={"D": None, "Additive": ["na", "co"]})
    assert get_rows(run) == [[5, "co", 9], [6, "co", 1], [7, "na", 5]]


@pytest.mark.parametrize(
    ("name", "values", "is_variable"),
    [
        ("Trial No.", [3, 7, 8, 9, 12], False),
        ("Versuch", [1, 2, 3, 4, 5], False),
        ("Unnamed: 0", [4, 2, 9, 0, 1], False),
        ("sample_id", list("abcde"), False),
        ("when", pd.date_range("2026-01-01", periods=5), False),
        ("when", [f"0{day}.02.2026 12:00" for day in range(1, 6)], False),
        ("when", [f"Feb {day}, 2026" for day in range(1, 6)], False),
        ("time", 1.8e9 + np.arange(5) * 61.5, False),
        ("fold_1_score", [0.5, 0.6, 0.1, 0.2, 0.3], False),
        ("time", [10, 20, 30, 40, 50], True),
        ("ID", [1.5, 2.5, 3.5, 2.0, 1.0], True),
        ("Reynolds number", [100, 200, 500, 900, 1000], True),
        ("layers", [1, 2, 3, 5, 4], True),
    ],
)
def test_metadata_column_is_variable_only_on_request(tmp_path, name, values, is_variable):
    table = pd.DataFrame({name: values, "width": [1.5, 2.5, 2.0, 1.0, 3.0], "cost": 1.0})
    for (run,) in import_table(table), import_text(tmp_path, table.to_csv(index=False)):
        assert run.space.names == (name,) * is_variable + ("width",)
    assert import_table(table, variables=[name, "width"])[0].space.names == (name, "width")


def test_objectives_keep_given_order():
    table = pd.DataFrame({"x": [0.5], "a": [1], "b": [2], "c": [3]})
    add_table = stop.KnowledgeBase().add_table
    assert add_table(table, maximize=["c", "a"], minimize="b")[0].points.f.tolist() == [[-3, -1, 2]]
    objectives = {"b": "minimize", "c": "maximize", "a": "minimize"}
    assert add_table(table, objectives=objectives)[0].points.f.tolist() == [[2, -3, 1]]
    with pytest.raises(TypeError, match="minimise"):
        add_table(table, minimise="a")


def test_constraints_have_direction_and_threshold(tmp_path):
    table = pd.DataFrame({"x": [0.1, 0.2, 0.3], "cost": [1, 2, 3], "stress": [300, 200, 100], "sum": [1, 0.5, 1]})
    stop.KnowledgeBase(import_table(table, constraints=["stress <= 250", "Stress>=50", "sum == 100%"])).save(tmp_path)
    (run,) = stop.KnowledgeBase.load(tmp_path)
    assert run.table.g.tolist() == [[50, -250], [-50, -150], [-150, -50]] and run.table.h.tolist() == [[0], [-0.5], [0]]
    assert run.points.values.feasible.tolist() == [False, False, True] and run.best.f[0] == 3
    with pytest.warns(UserWarning, match="No row is feasible under stress <= 0"):
        import_table(table, constraints="stress")


def test_report_names_rows_and_roles(tmp_path, capsys):
    text = "trial,day,load,k,\x1bon,cost,heat\n1,mon,3,,true,5,1\n2,mon,3,4,FALSE,,0\n3,tue,4,6,true,2,0\n4,tue,,,,,\n"
    monday, tuesday = import_text(tmp_path, text, constraints="heat<0.5", features="Load", run="day")
    assert (monday.name, monday.features, tuesday.features) == ("mon", {"Load": 3}, {"Load": 4})
    assert capsys.readouterr().out == (
        "Imported 3 of 4 rows (1 without variables dropped, 1 kept without a value, 1 infeasible) as 2 runs; "
        "variables: k (integer, 1 inactive), \\x1bon (binary); objectives: cost (minimize); "
        "constraints: heat <= 0.5; features: Load; ignored: trial\n"
    )


def test_import_command_keeps_objective_order_and_is_idempotent(tmp_path):
    (tmp_path / "table.csv").write_text("x;y;a;b;c;g\n1.500;1;1;2;3;4\n800;2;4;5;6;7\n")
    arguments = ["import", str(tmp_path / "table.csv"), str(tmp_path / "runs"), "--decimal", ",", "--variable", "x=log"]
    arguments += ["--minimize", "c", "--maximize=a", "--minimize", "b", "--constraint", "g <= 5"]
    outputs = [CliRunner().invoke(app, arguments).output for _ in range(2)]
    assert "x (logarithmic)" in outputs[0] and "1, of which 1 are new" in outputs[0] and "which 0 are" in outputs[1]
    (run,) = stop.KnowledgeBase.load(tmp_path / "runs")
    assert (run.best.x.tolist(), run.best.f.tolist(), run.best.g.tolist()) == ([[1500]], [[3, -1, 2]], [[-1]])
