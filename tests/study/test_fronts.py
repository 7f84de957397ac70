import moocore
import numpy as np
import pytest
from helpers import Counted
from pymoo.algorithms.soo.nonconvex.sres import SRES

import pymoo_stop as stop

HOSTS = ["nsga2", "pymoo-nsga2", "pymoo-nsga3", "pymoo-moead", "pymoo-sms-emoa", "deap-nsga2"]


def compare(problems, **options):
    return stop.compare(problems, **{"methods": "N", "runs": 2, "budget": 330, "jobs": 1, **options})


@pytest.mark.parametrize("algorithm", HOSTS)
def test_hypervolume_is_that_of_all_feasible_points(algorithm):
    problem = Counted([0, 0], -3, 3, objectives=2, constrained=algorithm != "pymoo-moead")
    run = compare([problem], algorithms=algorithm, runs=1, reference_point=[9, 9], curves=True).iloc[0]
    x = np.array(problem.points)
    feasible = x[:, 0] >= (1 if problem.n_ieq_constr else -3)
    expected = moocore.hypervolume(problem.evaluate(x[feasible], return_values_of=["F"]), ref=[9, 9])
    assert len(x) == 330 and run["hypervolume"] == -run["best"] == pytest.approx(expected)
    assert moocore.hypervolume(run["front"], ref=[9, 9]) == pytest.approx(expected, rel=1e-3)
    assert run.get("first_feasible", 1) == feasible.argmax() + 1


@pytest.mark.parametrize("algorithm", HOSTS)
@pytest.mark.slow
def test_transfer_beats_the_warm_start_on_a_recurring_design(algorithm):
    runs = compare("crane-move", algorithms=algorithm, methods="warm,auto", budget=600, runs=1, instances=3)
    assert stop.summarize(runs)["speed_up"][1] > 1.25


@pytest.mark.slow
def test_stored_study_keeps_its_reference_point_and_reports_fronts(tmp_path):
    first = compare("welded-beam,mstop7@k=2@dim=4", out=tmp_path)
    more = compare("welded-beam,mstop7@k=2@dim=4", out=tmp_path, methods="N,warm", runs=3)
    assert len(first.merge(more)) == 4 and first["igd"].notna().tolist() == [False, False, True, True]
    summary = stop.summarize(stop.load_results(tmp_path / "runs.csv"))
    assert summary["measure"].tolist() == ["minus hypervolume"] * 2 + ["IGD"] * 2 and summary["feasible_rate"][0] == 1
    assert (tmp_path / "figures" / "fronts.png").exists() and "welded-beam, instance 0: (" in (
        tmp_path / "report.html"
    ).read_text()
    with pytest.raises(stop.InputError, match=r"were scored by another indicator .* the reference point"):
        compare("welded-beam", out=tmp_path, reference_point=[50, 1])


def test_algorithm_sees_the_real_constraints():
    seen = []

    class Watched(SRES):
        def _advance(self, infills=None, **kwargs):
            seen.append(infills.get("F", "H"))
            return super()._advance(infills, **kwargs)

    runs = compare("g11", algorithms=Watched(n_offsprings=35), runs=1)
    assert seen and all(f.max() < 10 for f, _ in seen) and runs["violation"][0] < 1


def test_front_that_pymoo_would_download_counts_as_unknown():
    assert list(compare("kursawe", budget=100).columns.intersection(["igd", "hypervolume"])) == ["hypervolume"]
