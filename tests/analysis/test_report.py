import json
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL
from matplotlib.figure import Figure

import pymoo_stop as stop
from pymoo_stop import plots
from pymoo_stop.analysis.figures import generate_sheets
from pymoo_stop.analysis.results import Results

HOSTILE = r"=1+1 <script>$\input{x}_%&#</script> ../β"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def new_axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory, methods = tmp_path_factory.mktemp("study"), {"N": "N", HOSTILE: "WD", "broken": lambda s, t: 1 / 0}
    with pytest.warns(UserWarning, match="runs failed"):
        runs = stop.compare(
            {"a": SMALL, HOSTILE: "stop4"}, methods=methods, k=4, runs=6, budget=400, out=directory, curves=True
        )
    return directory, runs


def test_page_is_complete_self_contained_and_escaped(study):
    page = Page(study[0] / "report.html")
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "srcset", "href") if name in attrs]
    assert all(link.startswith(("data:", "#")) for link in links) and "script" not in dict(page.tags)
    for expected in HOSTILE, "12 runs failed", "ZeroDivisionError", "Friedman test", "--budget=400", "numba":
        assert expected in page.text
    names = {
        "critical-difference",
        "rank-groups",
        "gain",
        "convergence",
        "ecdf",
        "final-values",
        "similarities",
        "chosen-sources",
    }
    assert {path.name for path in (study[0] / "figures").iterdir()} == {
        f"{n}.{e}" for n in names for e in ("pdf", "png")
    }


def test_csv_files_hold_the_runs_and_no_formula(study):
    directory, runs = study
    for name in "runs.csv", "summary.csv", "curves.csv":
        assert set(pd.read_csv(directory / name)["problem"]) == {"a", f"'{HOSTILE}"}
    columns = ["problem", "method", "run", "best"]
    assert stop.load_results(directory / "runs.csv")[columns].equals(runs[columns])
    finals = pd.read_csv(directory / "curves.csv").groupby(columns[:3], sort=False)["best"].last()
    assert finals.tolist() == pytest.approx(runs["best"].dropna().tolist())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs pdflatex")
def test_latex_table_compiles(study, tmp_path):
    done = subprocess.run(["pdflatex", "-halt-on-error", study[0] / "table.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]


def test_ioh_export_holds_each_runs_exact_values(study):
    directory, runs = study
    described = {path: json.loads(path.read_text()) for path in (directory / "ioh").glob("*/*.json")}
    assert len(described) == 4
    for path, content in described.items():
        (scenario,) = content["scenarios"]
        entry_runs = runs[
            (runs["problem"] == content["function_name"]) & ("ea " + runs["method"] == content["algorithm"]["name"])
        ]
        blocks = (path.parent / scenario["path"]).read_text().split("evaluations raw_y\n")[1:]
        assert [block.split()[-2:] for block in blocks] == [["400", repr(best)] for best in entry_runs["best"]]


def test_plots_show_the_data(study):
    runs = study[1]
    baseline = runs[(runs["problem"] == "a") & (runs["method"] == "N")]["best"]
    assert plots.plot_convergence(runs, "a", ax=new_axes()).lines[0].get_ydata()[-1] == pytest.approx(baseline.median())
    assert set(baseline) <= set(plots.plot_final_values(runs, "a", ax=new_axes()).lines[0].get_xdata())
    assert plots.plot_gain(runs, "a", ax=new_axes()).lines[0].get_xdata() == stop.summarize(runs)["gain"][1]
    assert len(plots.plot_rank_groups(runs, ax=new_axes()).patches) == 4


def test_outside_runs_with_odd_values_get_a_report_and_keep_their_file(tmp_path):
    values = {
        "zero": [0] * 4,
        "negative": [-5, -4, 3, -1],
        "infinite": [np.inf] * 4,
        "huge": [1e305, 0, 1e-300, np.inf],
    }
    rows = [
        (name, method, best)
        for name, entry_runs in values.items()
        for method, best in zip("NNRR", entry_runs, strict=True)
    ]
    pd.DataFrame(rows, columns=["problem", "method", "best"]).to_csv(tmp_path / "runs.csv", index=False)
    before = (tmp_path / "runs.csv").read_bytes()
    assert "16 runs came from a CSV file" in Page(stop.write_report(tmp_path)).text
    assert (tmp_path / "runs.csv").read_bytes() == before


def test_report_never_replaces_a_studys_own(study):
    with pytest.raises(stop.InputError, match="choose another directory"):
        stop.write_report(study[0] / "runs.csv", out=study[0])


def test_sweep_gets_all_of_the_bending_papers_figures():
    runs = stop.bend(algorithms="bbob-pso", runs=2, sweep=True, budget=400, target=1e3, curves=True, jobs=1)
    expected = {
        "trace",
        "grid",
        "landscapes",
        "convergence",
        "ecdf",
        "evaluations",
        "contours",
        "sweep-xi-psi",
        "sweep-upsilon-varpi",
    }
    assert expected <= {sheet.name for sheet in generate_sheets(Results.from_frame(runs))}
    ert = stop.summarize(runs).set_index("problem")["ert"]
    line = plots.plot_sweep(runs, "xi", ax=new_axes()).lines[0]
    assert list(line.get_xdata()) == list(range(1, 9)) and line.get_ydata()[0] == ert["bent-cigar"]


def test_valley_is_visible_and_the_trace_ends_at_the_optimum():
    ax = plots.plot_trace("bent-cigar", ax=new_axes())
    shades = ax.images[0].norm(ax.images[0].get_array())
    angles = np.linspace(0, np.pi, 30)
    rows, columns = ((np.array([2.5 + 2.5 * np.sin(angles), 2.5 * np.cos(angles)]) + 5) * 29.99).astype(int)
    assert shades[rows, columns].max() < 0.25 < 0.6 < np.median(np.array(shades))
    assert ax.lines[1].get_xydata()[-1] == pytest.approx([2.5, 2.5], abs=1e-3)


def test_grids_valley_line_is_the_circle():
    thick = next(line for line in plots.plot_grid(stop.Bending(), ax=new_axes()).lines if line.get_linewidth() > 1)
    assert np.hypot(*(thick.get_xydata() - [0, 2.5]).T) == pytest.approx(2.5)
