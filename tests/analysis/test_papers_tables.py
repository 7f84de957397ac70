import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from matplotlib.figure import Figure

import pymoo_stop as stop
from pymoo_stop import cli, plots
from pymoo_stop.analysis import latex, significance
from pymoo_stop.analysis.baseline import Baseline
from pymoo_stop.analysis.overall_plots import find_cliques
from pymoo_stop.study import sweeps

OPTIONS = {"runs": 6, "budget": 400, "jobs": 1}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    methods = {"N": "N", "σ ≥ 2": "WD", "R": "R"}  # noqa: RUF001
    return directory, stop.compare(
        "stop1", methods=methods, k=[2, 6], dim=[4, 8], baseline="R", out=directory, **OPTIONS
    )


def test_sweep_has_a_column_and_a_figure_for_each_axis(study):
    directory, runs = study
    assert runs.groupby(["k", "dim"]).size().to_dict() == {(2, 4): 18, (2, 8): 18, (6, 4): 18, (6, 8): 18}
    alone = stop.compare("Sphere-Ta-h1-8", methods="R", k=6, **OPTIONS)
    assert runs.query("k == 6 and dim == 8 and method == 'R'")["best"].tolist() == alone["best"].tolist()
    assert (
        pd.read_csv(directory / "runs.csv")["k"].tolist()
        == stop.load_results(directory / "runs.csv")["k"].tolist()
        == runs["k"].tolist()
    )
    assert {"gain-by-k.png", "gain-by-dim.png", "critical-difference.png"} <= {
        path.name for path in directory.glob("figures/*")
    }


def test_distributions_are_swept_on_the_command_line(tmp_path):
    line = f"compare --problems stop5 --methods N,WD --k 3 --distribution h1,L1 --runs 2 --budget 200 --out {tmp_path}"
    assert not cli.app(line.split(), standalone_mode=False)
    assert stop.load_results(tmp_path)["distribution"].unique().tolist() == ["h1", "l1"]
    assert stop.get_instance("stop5@distribution=h1", k=3).similarities.tolist() == [1, 1, 1]


def test_baseline_is_what_every_figure_is_measured_against(study):
    directory, runs = study
    medians = runs.pivot_table("best", "problem", "method", "median")
    gains = medians["R"] / medians["N"]
    for frame in runs, stop.load_results(directory):
        summary = stop.summarize(frame).query("method == 'N'").set_index("problem")
        assert summary["gain"].tolist() == pytest.approx(gains[summary.index].tolist())
        assert (frame.query("method == 'R'")["speed_up"] == 1).all()
    assert summary["std"].tolist() == pytest.approx(
        runs.query("method == 'N'").groupby("problem", sort=False)["best"].std().tolist()
    )
    overall = pd.read_csv(directory / "overall.csv").iloc[0]
    assert overall["gain"] == pytest.approx(gains.prod() ** 0.25) and overall["seconds"] > 0 and "seconds" not in runs
    assert (overall["better"], overall["worse"]) == (0, (summary["p"] < 0.05).sum())
    assert stop.summarize(runs, baseline="n")["gain"].iloc[2] == pytest.approx(1 / summary["gain"].iloc[0])


def test_one_entry_can_be_the_baseline_of_all_algorithms():
    runs = stop.compare("stop1", algorithms="ea,de-rand", methods="N,R", k=2, baseline="de-rand", **OPTIONS)
    summary = stop.summarize(runs)
    assert (summary["gain"] * summary["median"]).dropna().tolist() == pytest.approx([summary["median"][2]] * 3)
    with pytest.raises(stop.InputError, match="Unknown baseline 'auto'"):
        stop.compare("stop1", baseline="auto")


def test_critical_difference_is_demsars():
    assert significance.compute_critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)
    assert significance.compute_nemenyi_p(2.728 * np.sqrt(5 * 6 / (6 * 30)), 5, 30) == pytest.approx(0.05, abs=1e-3)
    assert find_cliques([1.0, 1.5, 2.2, 2.4, 5.0], 1.0) == [(0, 1), (1, 3)]


def test_matrix_has_one_bold_cell_a_problem_and_keeps_symbols(study):
    lines = (study[0] / "medians.tex").read_text().splitlines()
    assert lines[3] == r"Problem & N & $\sigma$ $\geq$ 2 & R \\" and "documentclass" not in "".join(lines)
    lowest = study[1].pivot_table("best", "problem", "method", "median", sort=False).to_numpy().argmin(axis=1)
    assert [["textbf" in cell for cell in line.split("&")[1:]] for line in lines[5:9]] == np.eye(3)[lowest].tolist()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs pdflatex")
def test_matrices_and_every_character_compile(study, tmp_path):
    signs = latex.escape_text("".join(map(chr, [*range(1, 0x500), *range(0x2000, 0x2300), 0x1F600])))
    inputs = "".join(rf"\input{{{study[0] / name}}}" for name in ("medians", "means"))
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{inputs}{signs}\end{{document}}")
    assert (
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True).returncode == 0
    )


def test_tick_labels_do_not_touch():
    runs = pd.DataFrame({"problem": "p", "algorithm": "a", "method": "N", "best": np.geomspace(9e3, 8e5, 9)})
    figure = Figure(figsize=(2.4, 2))
    ax = plots.plot_final_values(runs, "p", ax=figure.subplots())
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels() if label.get_text()]
    assert len(boxes) > 1 and all(left.x1 < right.x0 for left, right in zip(boxes, boxes[1:], strict=False))  # noqa: RUF007


@given(st.text(alphabet="0123456789,hml -e.²\0", max_size=12) | st.text(max_size=6), st.sampled_from(sweeps.AXES))
def test_any_text_is_a_sweep_or_refused(text, axis):
    try:
        sweep = sweeps.check_sweep(**{axis: text})
    except stop.InputError:
        return
    names = [name for _, name in sweeps.expand_sweep([(None, "STOP 6")], sweep)]
    assert [sweeps.parse_axis_values(name)[axis] for name in names] == sweep[axis]
    assert {sweeps.remove_axis(name, axis) for name in names} == {"stop6"}


@given(st.text(max_size=12))
def test_any_text_is_a_baseline_or_refused_and_stays_text_in_latex(text):
    assert Baseline.from_name("x" + text, [("ea", "N"), ("ea", "x" + text)]).method == "x" + text
    bare = latex.escape_text(text).replace(r"\$", "").replace(r"\{", "").replace(r"\}", "")
    assert bare.count("$") % 2 == 0 and bare.count("{") == bare.count("}") and max(bare, default="a") <= "ÿ"
