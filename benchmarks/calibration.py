"""Checks of a study's statistics against independent references."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pymoo_stop as stop
from benchmarks.sections import main, print_table

COMPARISON_COUNT = 200
DESIGNS = {"30 runs": (1, 30), "10 runs": (1, 10), "5 instances, 6 runs each": (5, 6)}


def show_null() -> None:
    """200 comparisons of `ea` with itself under two names, on 10-dimensional stop5 with 1,000 evaluations: the rate of
    p < 0.05, and the rates at which the 95% intervals contain the true value."""
    rows = {}
    for design, (instance_count, run_count) in DESIGNS.items():
        options = {"algorithms": {"first": stop.EA(), "second": stop.EA()}, "methods": "N", "baseline": "first"}
        options |= {"instances": instance_count, "runs": run_count, "budget": 1000, "k": 1, "jobs": 1}
        studies = (stop.compare("stop5@dim=10", seed=10 * seed, **options) for seed in range(COMPARISON_COUNT))
        results = pd.DataFrame(stop.summarize(runs).iloc[1] for runs in studies)
        rates = {"false positives": (results["p"] < 0.05).mean()}
        for name, value in ("gain", 1), ("speed_up", 1), ("effect", 0.5):
            rates[f"`{name}`"] = ((results[f"{name}_low"] <= value) & (value <= results[f"{name}_high"])).mean()
        rows[design] = {name: f"{rate:.1%}" for name, rate in rates.items()}
    print_table(rows, "Design")


def show_ecdf() -> None:
    """The largest difference between `compute_ecdf` and iohinspector on a study's export. iohinspector uses a continuum
    of log-spaced targets, which 5,000 targets approximate to 2e-4."""
    import iohinspector
    from iohinspector.metrics import get_data_ecdf

    low, high = 1e-8, 1e5
    with tempfile.TemporaryDirectory() as directory:
        options = {"methods": "N,WD,auto", "k": 10, "runs": 10, "budget": 2000, "curves": True}
        runs = stop.compare("stop1,stop5,stop9", out=directory, **options)
        manager = iohinspector.DataManager()
        manager.add_folder(str(Path(directory) / "ioh"))
        data = manager.load(monotonic=True, include_meta_data=True)
    data = data.select("data_id", "algorithm_name", "evaluations", "raw_y")  # It averages every other column.
    actual = stop.compute_ecdf(runs, targets=np.geomspace(low, high, 5000)).groupby(["method", "evaluations"])
    actual = actual["fraction"].mean()
    expected = get_data_ecdf(data, f_min=low, f_max=high, eval_values=actual.index.levels[1].tolist())
    expected = expected.assign(method=expected["algorithm_name"].str.removeprefix("ea "))
    differences = (actual - expected.set_index(["method", "evaluations"])["eaf"]).abs()
    print_table(differences.groupby("method").agg(["max", "count"]), "Method")


if __name__ == "__main__":
    main(__doc__, show_null, show_ecdf)
