"""The tables of other tools, and the round trip through `to_frame`."""

import warnings

import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import seeds
from hypothesis import given, strategies as st
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Integer, Real

import pymoo_stop as stop
from pymoo_stop.core.points import Points
from pymoo_stop.storage.array_import import create_history
from pymoo_stop.storage.metadata import RunMetadata

CV_RESULTS = """\
,mean_fit_time,param_C,param_class_weight,param_kernel,param_gamma,params,split0_test_score,mean_test_score,rank_test_score
0,0.0014,1.0,,linear,,"{'C': 1, 'class_weight': None, 'kernel': 'linear'}",0.98,0.96,3
1,0.0015,10.0,balanced,linear,,"{'C': 10, 'class_weight': 'balanced', 'kernel': 'linear'}",0.97,0.98,1
2,0.0010,1.5,,rbf,scale,"{'C': 1.5, 'gamma': 'scale', 'kernel': 'rbf'}",0.97,0.95,4
3,0.0010,1.5,,rbf,0.1,"{'C': 1.5, 'gamma': 0.1, 'kernel': 'rbf'}",0.97,0.97,2
4,0.0010,1.5,,rbf,0.5,"{'C': 1.5, 'gamma': 0.5, 'kernel': 'rbf'}",,,5
"""
DAKOTA = """\
%eval_id interface       x1       x2     mass nln_ineq_con_1 nln_eq_con_1   volume
1            NO_ID      0.9      1.1    0.125           0.26            0        4
2            NO_ID      0.5    1.500     0.75          -0.06            0        5
"""
XOPT = """\
xopt_index,x1,x2,y1,c1,xopt_runtime,xopt_error,xopt_error_str
0,0.5,0.25,0.5,-0.6,1.2e-05,False,
1,1.0,0.75,1.0,0.5,1.1e-05,False,
2,2.0,3.0,,,0.001,True,"Traceback (most recent call last):
  File ""model.py"", line 3, in evaluate
ValueError"
"""


def import_text(directory, text, **options):
    (directory / "table.dat").write_text(text)
    return stop.KnowledgeBase().add_table(directory / "table.dat", **options)[0]


def get_points(run):
    """Return each point as a dict of its active variables."""
    rows = (zip(run.space.names, run.space.decode(x), x, strict=True) for x in run.points.x)
    return [{name: value for name, value, code in row if not np.isnan(code)} for row in rows]


def evaluate_trial(trial):
    weight = trial.suggest_categorical("weight", [None, "balanced"])
    depth = trial.suggest_categorical("depth", [None, 3, 5])
    if trial.suggest_categorical("is_linear", [True, False]):
        value = trial.suggest_float("C", 1e-3, 10, log=True)
        trial.set_constraint("min_C", 0.01 - value)
    else:
        value = 1 + trial.suggest_int("c", 1, 9)
    trial.set_user_attr("note", "text")
    if trial.number % 7 == 2:
        raise ValueError if trial.number % 2 else optuna.TrialPruned
    return value + 5 * (weight is not None) + (depth or 0)


def evaluate_two_objectives(trial):
    x = trial.suggest_float("x", 0, 1)
    return x**2 + trial.suggest_float("y", 0, 1), x


def approximate(value, tolerance=1e-14):
    """A workbook stores 16 digits."""
    return pytest.approx(value, rel=tolerance, abs=0) if isinstance(value, float) else value


def create_study(objective=evaluate_trial, sampler=None, **options):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=sampler or optuna.samplers.RandomSampler(1), **options)
    study.optimize(objective, 60, catch=ValueError)
    study.ask()
    return study


def convert_table(frame, form, directory):
    if form == "frame":
        return frame
    path = directory / f"table.{form}"
    frame.to_csv(path) if form == "csv" else frame.to_excel(path)
    return path


@pytest.mark.parametrize("form", ["frame", "multi_index", "csv", "xlsx"])
def test_optuna_table_gives_complete_trials_and_their_best(tmp_path, form):
    study = create_study()
    is_nested = form == "multi_index"
    table = convert_table(study.trials_dataframe(multi_index=is_nested), "frame" if is_nested else form, tmp_path)
    (run,) = stop.KnowledgeBase().add_table(table, minimize="value")
    trials = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    for trial, point in zip(trials, get_points(run), strict=True):
        expected = {name: approximate(value) for name, value in trial.params.items() if value is not None}
        assert point == expected
    assert run.best.f[0] == approximate(study.best_value) and run.best.f[0] > run.points.f.min()
    (run,) = stop.KnowledgeBase().add_table(table, minimize="value", variables=["params_c", "C"])
    assert run.space.names == ("c", "C") and run.spent == len(trials)


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_optuna_front_with_sampler_constraints(tmp_path, form):
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.NSGAIISampler(seed=1, constraints_func=lambda trial: [trial.params["x"] - 0.5, -1])
        study = create_study(evaluate_two_objectives, sampler, directions=["minimize", "maximize"])
    table = convert_table(study.trials_dataframe(), form, tmp_path)
    (run,) = stop.KnowledgeBase().add_table(table, minimize="values_0", maximize="values_1")
    front = run.points.f[run.points.values.get_nondominated_mask()] * [1, -1]
    assert sorted(front.tolist()) == sorted(trial.values for trial in study.best_trials)


class Classifier(ElementwiseProblem):
    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = x["C"]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("method", ["auto", "warm", "RGPE", "portfolio", "bounding-box"])
def test_none_options_and_inactive_variables_transfer(tmp_path, method):
    study, knowledge_base = create_study(), stop.KnowledgeBase()
    knowledge_base.add_table(study.trials_dataframe(), minimize="value")
    knowledge_base.save(tmp_path)
    variables = {"weight": Choice(options=["balanced", None]), "depth": Choice(options=[3, 5, None])}
    problem = Classifier(vars=variables | {"C": Real(bounds=(0, 10)), "c": Integer(bounds=(1, 9))})
    stop.minimize(problem, stop.SurrogateSearch(), ("n_evals", 12), seed=1, knowledge_base=tmp_path, method=method)
    points = get_points(stop.KnowledgeBase.load(tmp_path)[1])
    assert all(len(point) == 4 for point in points)
    if method in ("auto", "warm"):
        assert points[0] == pytest.approx({"weight": None, "depth": None, "C": study.best_params["C"], "c": 5})


def test_scikit_learn_results(tmp_path):
    run = import_text(tmp_path, CV_RESULTS, maximize="mean_test_score")
    assert get_points(run)[1:4] == [
        {"C": 10, "class_weight": "balanced", "kernel": "linear"},
        {"C": 1.5, "kernel": "rbf", "gamma": "scale"},
        {"C": 1.5, "kernel": "rbf", "gamma": 0.1},
    ]
    assert run.best.f[0] == -0.98 and run.points.values.failed.tolist() == [False] * 4 + [True]


def test_dakota_responses_are_not_variables(tmp_path):
    run = import_text(tmp_path, DAKOTA, minimize="mass")
    assert get_points(run) == [{"x1": 0.9, "x2": 1.1}, {"x1": 0.5, "x2": 1.5}]
    assert run.best.f[0] == 0.75 and run.table.h.shape == (2, 1)
    assert import_text(tmp_path, DAKOTA, minimize="mass", constraints="nln_ineq_con_1 <= 1").best.f[0] == 0.125


def test_xopt_errors_are_failed_evaluations(tmp_path):
    run = import_text(tmp_path, XOPT, minimize="y1", constraints="c1 >= 0")
    assert run.space.names == ("x1", "x2") and run.best.x.tolist() == [[1, 0.75]]
    assert run.points.values.failed.tolist() == [False, False, True]


def create_run(rng, kinds, options, name):
    """Return a run with random values, whose variables have `kinds`. A permutation takes three variables."""
    kinds = [kind for kind in kinds for _ in range(3 if kind == stop.Kind.PERMUTATION else 1)]
    upper = [[9, 9, 9, 1, len(options) - 1, 2][kind] for kind in kinds]
    names = ["d", "D", "f", "run", "g0", "trial", "x 1", "Ü"][: len(kinds)]
    options = {index: options for index, kind in enumerate(kinds) if kind == stop.Kind.CHOICE}
    space = stop.Space((np.less(kinds, 3), upper), len(kinds), names=names, kinds=kinds, options=options)
    f = rng.choice([np.nan, 1.5, -2.25, 1e-30], (8, rng.integers(1, 3)))
    f[0] = 1
    points = Points.of(space.from_unit(rng.random((8, len(kinds)))), f, -rng.integers(0, 3, (8, 1)))
    return stop.Run(RunMetadata(space, name=name), create_history([points]))


def assert_equal_runs(actual, expected, tolerance=0):
    assert (actual.space.names, actual.space.kinds.tolist()) == (expected.space.names, expected.space.kinds.tolist())
    np.testing.assert_equal(actual.points.values.arrays, expected.points.values.arrays)
    for actual_x, expected_x in zip(actual.points.x, expected.points.x, strict=True):
        values = expected.space.decode(expected_x)
        assert actual.space.decode(actual_x) == [approximate(value, tolerance) for value in values]
        assert tolerance or list(map(type, actual.space.decode(actual_x))) == list(map(type, values))


kind_lists = st.lists(st.sampled_from(stop.Kind), min_size=1, unique=True)


@pytest.mark.filterwarnings("ignore:.*differ only in case")
@given(seeds, kind_lists, st.lists(st.sampled_from(["Co", "CO", "1", "None", None, 1, 1.0, True, ""]), min_size=1))
def test_frame_round_trips_every_kind_without_arguments(seed, kinds, options):
    rng = np.random.default_rng(seed)
    original = stop.KnowledgeBase([create_run(rng, kinds, options, "a") for _ in range(2)])
    imported = stop.KnowledgeBase().add_table(original.to_frame(points=True), quiet=True)
    assert [run.name for run in imported] == ["a", "a (2)"]
    for actual, expected in zip(imported, original, strict=True):
        assert_equal_runs(actual, expected)


@given(seeds, kind_lists, st.sampled_from(["csv", "xlsx"]))
def test_file_round_trips_every_kind_with_stated_kinds(tmp_path_factory, seed, kinds, form):
    expected = create_run(np.random.default_rng(seed), kinds, ["tin", "a,b", 3, 0.5, "007"], "a")
    frame = stop.KnowledgeBase([expected]).to_frame(points=True)
    path = convert_table(frame, form, tmp_path_factory.getbasetemp())
    columns = frame.columns[-expected.space.dim :]
    variables = {name: stop.Kind(kind).name for name, kind in zip(columns, expected.space.kinds, strict=True)}
    (actual,) = stop.KnowledgeBase().add_table(path, variables=variables, quiet=True)
    assert_equal_runs(actual, expected, 1e-14)


def test_unnamed_permutations_and_known_points_round_trip_through_csv(tmp_path):
    original = stop.KnowledgeBase()
    original.add([[0, 1, 2], [2, 0, 1], [1, 2, 0]], [3, 2, 1], variables="permutation", name="tour")
    original.add([[0.5, 0.25]], name="known")
    tour, known = stop.KnowledgeBase().add_table(convert_table(original.to_frame(points=True), "csv", tmp_path))
    assert_equal_runs(tour, original[0])
    assert known.points.x.tolist() == [[0.5, 0.25]] and not known.about.has_values


def test_numbered_run_column_of_other_table_does_not_split_it():
    table = pd.DataFrame({"run": [1, 2, 3], "f": [3.0, 2.0, 1.0], "x": [0.1, 0.2, 0.3]})
    assert [run.spent for run in stop.KnowledgeBase().add_table(table, minimize="f")] == [3]
