"""A study continues if, and only if, its problems, algorithms and methods are what they were."""

import importlib
import itertools
import linecache
import runpy
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from helpers import DATA, SMALL
from pymoo.problems.functional import FunctionalProblem

import pymoo_stop as stop
from pymoo_stop.analysis import report_files
from pymoo_stop.methods import selection
from pymoo_stop.study import signatures

SCRIPT = """import functools, numpy as np, pandas as pd, pymoo_stop as stop
from pymoo.problems.functional import FunctionalProblem
def cost(x): return x @ x
def search(objective, rng): objective(rng.random((20, 2)))
def select(sources, target): return target.random(len(sources))
kb = stop.KnowledgeBase()
for x in np.random.default_rng(0).random((8, 1, 30, 2)) / 20: kb.add(x, x.sum(axis=2))
{}
runs = stop.compare({{"p": FunctionalProblem(2, lambda x: cost(x), xl=0, xu=1)}}, algorithms=["ea", search],
    methods=["N", select], knowledge_base=kb, runs=RUNS, budget=200, jobs=1, out="out")
"""
READ = "float(open('number.txt').read())"
NOISE = "np.random.default_rng().normal(0, 0.01)"
EDITS = {  # NUMBER is 0, and then 1.
    "helper": ("problem", "import helper\ndef cost(x): return x @ x + helper.offset()"),
    "import inside": ("problem", "def cost(x):\n    import helper\n    return x @ x + helper.offset()"),
    "frame": ("problem", "table = pd.Series([NUMBER])\ndef cost(x): return x @ x + table[0]"),
    "file": ("problem", f"def cost(x): return x @ x + {READ}"),
    "far corner": ("problem", "def cost(x): return x @ x + NUMBER * (x.min() > 0.9999)"),
    "noisy file": ("problem", f"def cost(x): return x @ x + {NOISE} + 0.1 * {READ}"),
    "noisy data": ("problem", f"shift = 1e-6 * NUMBER\ndef cost(x): return x @ x + {NOISE} + shift"),
    "knowledge": ("problem", "kb.add([[[0.5, NUMBER]]], [[0]])"),
    "algorithm's file": ("algorithm", f"def search(objective, rng): objective(rng.random((20, 2)) / (1 + {READ}))"),
    "unseeded": ("algorithm", "n = 9 + NUMBER\ndef search(f, rng): f(np.random.default_rng().random((n, 2)))"),
    "method's file": ("method", f"def select(sources, target): return target.random(len(sources)) * {READ}"),
}


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(report_files, "write_report", lambda *args: None)
    names = (f"main{number}.py" for number in itertools.count())

    def run(code, number=0, runs=2):
        (tmp_path / "number.txt").write_text(str(number))
        (tmp_path / "helper.py").write_text(f"def offset(): return {number}")
        path = tmp_path / next(names)
        path.write_text(SCRIPT.format(code).replace("NUMBER", str(number)).replace("RUNS", str(runs)))
        sys.modules.pop("helper", None)
        importlib.invalidate_caches()
        linecache.clearcache()
        return runpy.run_path(str(path))["runs"]

    yield run
    sys.modules.pop("helper", None)


@pytest.mark.parametrize("name", EDITS)
@pytest.mark.slow
def test_edit_is_refused_and_no_edit_continues(script, name):
    kind, code = EDITS[name]
    first = script(code)
    assert len(script(f"# A comment, and one more run.\n{code}", runs=3).merge(first)) == len(first)
    with pytest.raises(stop.InputError, match=f"another {kind} named"):
        script(code, 1)


def test_data_that_changes_no_result_is_harmless(script):
    code = "import time\nstarted = time.time()\ndef cost(x): return x @ x + 0 * started"
    assert script(code).equals(script(code))


def test_another_machine_may_round_otherwise(script, monkeypatch):
    code = f"def search(objective, rng): objective(rng.random((20, 2)) * (1 - 1e-6 * {READ}))"
    first = script(code)
    monkeypatch.setattr(signatures, "_hash_machine", lambda: "elsewhere")
    assert script(code, 1).equals(first)


def test_method_of_ours_that_has_changed_is_named_and_its_runs_still_open(tmp_path, monkeypatch):
    study = shutil.copytree(DATA / "format-1" / "study", tmp_path / "study")
    before = stop.load_results(study)
    monkeypatch.setitem(selection.SELECTORS, "WD", lambda sources, target: -selection.wasserstein(sources, target))
    with pytest.raises(stop.InputError, match=r"another method named WD: its revision differs.* another directory"):
        stop.compare(SMALL, methods="N,WD", runs=3, budget=200, out=study)
    assert stop.load_results(study).equals(before)


def create_linear_problem(dim, offset=0):
    return FunctionalProblem(dim, lambda x: x.sum() + offset, xl=0, xu=1)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"problems": create_linear_problem(2)}, {"problems": create_linear_problem(9)}, "2 variables in one and 9"),
        ({"problems": create_linear_problem(2)}, {"problems": create_linear_problem(2, 100)}, "code, data or version"),
        ({}, {"seed": 7}, "seed differs"),
        ({}, {"k": 3}, "k is 100 in one and 3"),
        ({}, {"layout": "reference"}, "layout differs"),
        ({}, {"k": 100}, None),
        ({"problems": create_linear_problem(2)}, {"problems": create_linear_problem(2), "seed": 7}, None),
    ],
)
@pytest.mark.slow
def test_directories_join_only_if_a_name_means_one_thing(script, first, second, message):
    for out, algorithm, options in ("a", "ea", first), ("b", "de-rand", second):
        stop.compare(**{"problems": "stop1", **options}, algorithms=algorithm, methods="N", runs=1, budget=60, out=out)
    if message is None:
        assert stop.load_results("a", "b")["algorithm"].tolist() == ["ea", "de-rand"]
    else:
        with pytest.raises(stop.InputError, match=message):
            stop.load_results("a", "b")


def test_study_never_refuses_files_that_it_wrote(script):
    def run_verbose_algorithm(objective, rng):
        raise RuntimeError("x" * 140_000 + '\0"\ud800')

    options = {"algorithms": ["ea", run_verbose_algorithm], "methods": "N", "budget": 60, "out": "out"}
    problems = dict.fromkeys([" ", "a", "A", " a", "NaN"], SMALL)
    with pytest.warns(UserWarning, match="runs failed"):
        stop.compare(problems, runs=1, **options)
        with closing(sqlite3.connect("out/study.sqlite")) as db:
            db.executescript("ANALYZE; CREATE INDEX mine ON runs (best)")
        runs = stop.compare(problems, runs=2, **options)
    assert stop.load_results("out").equals(runs)
    assert stop.load_results("out/runs.csv")["best"].equals(runs["best"])
