import numpy as np
import pandas as pd
import pytest
from helpers import SMALL

import pymoo_stop as stop
from pymoo_stop.analysis import figures, ioh, style
from pymoo_stop.analysis.results import Results


def create_runs(*curves):
    key = {"problem": "p", "instance": 0, "algorithm": "a", "method": "N", "evaluations": 100, "optimal_value": 0.0}
    rows = [key | {"run": run, "best": curve[-1][1], "curve": np.array(curve)} for run, curve in enumerate(curves)]
    return pd.DataFrame(rows)


def test_ecdf_counts_solved_pairs_of_run_and_target():
    runs = create_runs([[1, 9.0], [10, 2.0], [50, 0.5]], [[1, np.inf], [20, 3.0]])
    fractions = stop.compute_ecdf(runs, targets=[3, 1]).set_index("evaluations")["fraction"]
    assert fractions[[1, 9, 10, 20, 49, 50, 100]].tolist() == [0, 0, 0.25, 0.5, 0.5, 0.75, 0.75]


def test_ecdf_area_is_over_the_logarithm_of_the_evaluations():
    # The first target is met at evaluation 1, and the other 50 at half of the logarithmic range.
    area = stop.summarize(create_runs([[1, 100.0], [10, 0.0]]))["ecdf_area"][0]
    assert area == pytest.approx((1 + 50 * 0.5) / 51)


def test_ioh_export_starts_every_run_at_evaluation_one():
    results = Results.from_frame(create_runs([[1, np.inf], [20, 3.0]], [[1, np.inf]], [[5, 1.0]]))
    results.dimensions = {"p": "2"}
    (text,) = (text for name, text in ioh.generate_files(results) if name.endswith(".dat"))
    assert text.count("evaluations raw_y\n1 ") == 3 and "inf" not in text


def test_color_and_marker_identify_an_entry():
    runs = pd.DataFrame({"algorithm": "a", "method": ["N", *map(str, range(40))]})
    styles = style.get_line_styles(runs)
    assert len({(styles[entry]["color"], marker) for entry, marker in style.get_markers(runs).items()}) == 41


def test_each_algorithm_gets_figures_with_one_color_per_method():
    options = {"algorithms": "ea,de-rand,local-search", "methods": "N,R,WD", "runs": 2, "budget": 100, "curves": True}
    results = Results.from_frame(stop.compare(SMALL, jobs=1, **options))
    assert {"ecdf-ea", "ecdf-de-rand"} <= {sheet.name for sheet in figures.generate_sheets(results)}
    first, second = (list(style.get_line_styles(subset.runs).values()) for subset in results.by_algorithm.values())
    assert first == second and len({item["color"] for item in first}) == 4
