import inspect
import sys

import pandas as pd
import pytest
from helpers import SMALL, run_python

import pymoo_stop as stop
from pymoo_stop import cli
from pymoo_stop.cli import studies

USER_MODULE = """
import pymoo_stop as stop
problem = stop.generate("levy", "intra", "h2", dim=3, k=2)
def nearest(sources, target):
    return abs(target.mean[:, None] - sources.mean).max(axis=2)
def broken(objective, rng):
    raise RuntimeError("no licence")
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pymoo-stop", *line.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return run


def test_compare_with_the_user_defined_parts_and_a_failure(command, tmp_path):
    (tmp_path / "own_parts.py").write_text(USER_MODULE)
    line = "compare --problems own_parts:problem --algorithms ea,own_parts:broken --methods N,own_parts:nearest"
    status, out, err = command(f"{line} --runs 2 --budget 200")
    assert status == 1 and "2 of 2" in out and "no licence" in err
    runs = pd.read_csv(tmp_path / "results" / "compare-budget200" / "runs.csv")
    assert runs["method"].tolist() == ["N", "N", "own_parts:nearest", "own_parts:nearest", "N", "N"]
    (tmp_path / "results" / "compare-budget200" / "report.html").unlink()
    assert command("report results/compare-budget200")[1].splitlines()[:-1] == out.splitlines()[:-1]


@pytest.mark.slow
def test_bend_reports_the_ert(command, tmp_path):
    status, out, _ = command("bend --algorithms deap-cma --runs 2 --jobs 1 --out here")
    assert status == 0 and "ERT" in out and "100%" in out and (tmp_path / "here" / "figures" / "contours.pdf").exists()


def test_generate_show_and_list(command):
    assert command(f"generate {SMALL} --seed 3 --out saved")[0] == 0
    assert (stop.get_problem("saved").pareto_set() == stop.get_problem(SMALL, seed=3).pareto_set()).all()
    assert "8 sphere), with recorded runs" in command("show saved")[1]
    assert "mean 1.000" in command("show stop1")[1] and "Sources: 100" in command("show arm")[1]
    assert all(name in command("list")[1] for name in ("stop12", "deap-cma-capped", "ROC-L", "auto"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare --problems stop13", "Valid: stop1"),
        ("compare --methods WX", "Unknown method"),
        ("compare --k 0", "k must be"),
        ("show Ackley-Ta-m7-25-100", "Valid: h1"),
        ("report nowhere", "not a study's directory"),
        ("compare --knowledge-base nowhere", "does not exist"),
    ],
)
def test_bad_input_is_printed_without_a_traceback(command, tmp_path, line, message):
    status, _, err = command(line)
    assert status == 2 and message in err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["compare", "bend"])
def test_commands_defaults_are_those_of_python(name):
    python_side = inspect.signature(getattr(stop, name)).parameters
    for option in inspect.signature(getattr(studies, name)).parameters.values():
        if option.name in python_side and option.name != "problems":
            default = python_side[option.name].default
            assert option.default == (",".join(default) if isinstance(default, tuple) else default)


def test_help_imports_nothing_heavy():
    assert (
        run_python("import sys, pymoo_stop.cli; print({'numpy', 'numba', 'pymoo'} & set(sys.modules))").strip()
        == "set()"
    )
