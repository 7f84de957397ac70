"""What a user has put into a study's directory stays."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from helpers import SMALL

import pymoo_stop as stop
from pymoo_stop.analysis import figures
from pymoo_stop.analysis.ownership import LEDGER


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(figures, "generate_sheets", lambda results: [])


def compare(out, problems=SMALL, **options):
    return stop.compare(problems, **{"methods": "N", "runs": 2, "budget": 100, "jobs": 1, "out": out, **options})


@pytest.mark.parametrize("ledger", [True, False])
def test_report_replaces_its_own_files_alone(tmp_path, ledger):
    report = tmp_path / "report"
    compare(tmp_path / "a")
    compare(tmp_path / "b", "stop5", algorithms="de-rand")
    stop.write_report(tmp_path / "a", out=report)
    if not ledger:  # As the first release left it.
        for name in LEDGER, "overall.csv", "medians.tex", "means.tex", "ecdf.csv":
            (report / name).unlink()
        pd.read_csv(report / "summary.csv").loc[:, :"p"].to_csv(report / "summary.csv", index=False)
    mine = [report / "ioh" / "cmaes" / "data.dat", report / "curves.csv"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    with pytest.warns(UserWarning, match=r"curves\.csv is yours"):
        stop.write_report(tmp_path / "b", out=report)
    assert [path.read_text() for path in mine] == ["mine"] * 2
    assert [path.name for path in report.glob("ioh/*/*.json")] == ["IOHprofiler_f1_stop5.json"]
    assert set(pd.read_csv(report / "summary.csv")["problem"]) == set(pd.read_csv(report / "curves.2.csv")["problem"])


def test_title_columns_and_rows_added_to_runs_csv_stay(tmp_path):
    content = compare(tmp_path).assign(seconds=["1.5", "=A1"])
    names = {"problem": SMALL, "instance": 0, "algorithm": ["theirs", "ea"], "method": "N", "run": [0, 100]}
    added = pd.DataFrame({**names, "best": [1.25, 2.5], "seconds": "7"})
    (tmp_path / "runs.csv").write_text(
        "March\n" + pd.concat([content, added]).to_csv(index=False, sep=";", decimal=",")
    )
    compare(tmp_path, runs=3)
    assert (tmp_path / "runs.csv").read_text().startswith("March\nproblem,")
    kept = pd.read_csv(tmp_path / "runs.csv", skiprows=1, keep_default_na=False)
    assert kept["seconds"].tolist() == ["1.5", "=A1", "", "7", "7"] and kept["best"].tolist()[3:] == [1.25, 2.5]
    assert stop.load_results(tmp_path)["run"].tolist() == [0, 1, 2, 0, 100]
    with pytest.raises(stop.InputError, match="row of yours for run 100"):
        compare(tmp_path, runs=101)


def test_two_studies_in_one_directory_both_finish(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(compare, [tmp_path] * 2, ["stop4,stop5", "stop5,stop9"]))
    assert sorted(pd.read_csv(tmp_path / "summary.csv")["problem"]) == ["stop4", "stop5", "stop9"]
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 6
