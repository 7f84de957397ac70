import numpy as np
import pandas as pd
import pytest
from helpers import DATA, SMALL, apply_mutation, draw_mutations
from hypothesis import example, given, settings, strategies as st

import pymoo_stop as stop
from pymoo_stop.analysis.runs_csv import format_csv

CLEAN = "problem,algorithm,method,run,evaluations,best\nstop5,matlab,WD,1,5000,0.25\nstop5,matlab,WD,2,5000,1250.5\n"


def load(directory, text):
    (directory / "runs.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return stop.load_results(directory / "runs.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Results, March\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
        CLEAN.replace("problem", "Problem").replace("best", "BEST").replace("stop5", "STOP 5", 1).replace("WD", "wd"),
        CLEAN.replace("1250.5", '"1,250.5"').replace("5000", '"5,000"').replace("0.25", "2.5E-01"),
    ],
)
def test_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    clean = load(tmp_path, CLEAN)
    assert clean["best"].tolist() == [0.25, 1250.5] and load(tmp_path, text).equals(clean)


def test_three_columns_are_enough(tmp_path):
    runs = load(tmp_path, "Method,Problem,Best\nMFEA,stop1,Inf\nMFEA,stop1,NaN\n")
    assert (
        runs["run"].tolist() == [0, 1]
        and runs["best"][0] == np.inf
        and runs["error"].map(bool).tolist() == [False, True]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "needs the columns problem, best"),
        (CLEAN.replace("0.25", "low"), "line 2: best must be a number"),
        (CLEAN.replace("0.25", "0,25"), "line 2 has 7 cells"),
        (CLEAN.replace(",2,", ",1,"), "line 3 repeats"),
        ("problem;method;best\np;m;1,250\n", "decimal mark or a thousands separator"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_error_names_invalid_or_ambiguous_input(tmp_path, text, message):
    with pytest.raises(stop.InputError, match=message):
        load(tmp_path, text)


def test_outside_runs_join_a_study_under_its_spelling_and_budget(tmp_path):
    study, header = DATA / "format-1" / "study", "problem,method,evaluations,best\n"
    load(tmp_path, f"{header}{SMALL.lower()},MFEA,200,3\n")
    assert stop.load_results(study, tmp_path / "runs.csv")["problem"].tolist() == [SMALL] * 5
    load(tmp_path, f"{header}{SMALL},MFEA,900,3\n")
    with pytest.raises(stop.InputError, match="budget of 200"):
        stop.load_results(study, tmp_path / "runs.csv")


@settings(max_examples=settings().max_examples * 4)
@given(draw_mutations(len(CLEAN)))
def test_any_bytes_give_runs_or_our_error(tmp_path_factory, mutation):
    try:
        assert 0 < len(load(tmp_path_factory.getbasetemp(), apply_mutation(CLEAN.encode(), mutation))) <= 2
    except stop.InputError as error:
        assert "runs.csv" in str(error)


def read_medians(runs):
    return stop.summarize(runs).set_index("problem")["median"].to_dict()


def test_names_that_differ_in_punctuation_stay_apart(tmp_path):
    names = ["f1_10", "f11_0", "shift=-5", "shift=5", "stop1_2", "stop12"]
    runs = load(tmp_path, "problem,algorithm,best\n" + "".join(f"{name},A,{i}\n" for i, name in enumerate(names)))
    assert read_medians(runs) == {name: i for i, name in enumerate(names)}


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("dim", [2, 2, 9, 9], {"p (dim=2)": 1.5, "p (dim=9)": 55}),
        ("noise", ["low", "low", "high", "high"], {"p (noise=low)": 1.5, "p (noise=high)": 55}),
        ("seconds", [7, 7, 8, 8], {"p": 26}),
        ("memory", [70, 71, 70, 85], {"p": 26}),
    ],
)
def test_setting_divides_a_problem_and_a_measurement_does_not(tmp_path, column, values, expected):
    rows = "".join(f"p,{value},A,{best}\n" for value, best in zip(values, [1, 2, 50, 60], strict=True))
    assert read_medians(load(tmp_path, f"problem,{column},algorithm,best\n{rows}")) == expected


def test_rows_without_evaluations_get_no_rank_where_ranks_go_by_evaluations(tmp_path):
    load(tmp_path, "problem,algorithm,best,success,evaluations\np,given,0,true,50\np,not given,0,true,\n")
    summary = stop.summarize(stop.load_results(tmp_path))
    assert summary["group"].isna().tolist() == [False, True] and summary["note"][1] == "evaluations not given"


@example(name=" '", best=0.0)
@given(st.text("'=+ \n\ta,\"", min_size=1, max_size=5), st.floats(allow_nan=False))
def test_runs_csv_round_trip(tmp_path_factory, name, best):
    runs = pd.DataFrame({"problem": [name], "algorithm": "ea", "best": best})
    read = load(tmp_path_factory.getbasetemp(), format_csv(runs))
    assert read["best"][0] == best and read["problem"][0].strip() == name.strip()
