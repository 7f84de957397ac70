"""The result, the budget and the record of a run, in every host."""

import pickle
import random

import cloudpickle
import numpy as np
import pytest
from deap import algorithms, base, creator, tools
from helpers import Counted, get_small_instance
from hosts import PYMOO, create_algorithm, create_counted_problem, create_user_toolbox
from pymoo.algorithms.moo.mocmaes import MOCMAES
from pymoo.core.algorithm import Algorithm
from pymoo.core.individual import Individual, default_config
from pymoo.core.population import Population
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.termination import TerminateIfAll
from pymoo.core.variable import Real
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem
from pymoo.termination import get_termination

import deap_stop
import pymoo_stop as stop

creator.create("ContractFitness", base.Fitness, weights=(-1.0,))
creator.create("ContractIndividual", list, fitness=creator.ContractFitness)
SINGLE_OBJECTIVE = [name for name in PYMOO if not name.startswith(("nsga2", "moead"))]


def copy_sources():
    return stop.KnowledgeBase(get_small_instance().knowledge_base)


def solve(problem, host, termination=("n_evals", 150), **options):
    options = {"knowledge_base": copy_sources(), "seed": 1, "quiet": True} | options
    return stop.minimize(problem, host, termination, **options)


class Hostile(Counted):
    """The optima of the sources fail, or violate a constraint that the sources did not have."""

    def __init__(self, constrained, failure=np.nan):
        super().__init__(get_small_instance().target.optimum, constrained=constrained)
        self.failure = failure

    def _evaluate(self, x, out, *args, **kwargs):
        super()._evaluate(x, out)
        if self.n_ieq_constr:
            out["G"] = 60 - np.linalg.norm(x - self.optimum, axis=1)
        else:
            out["F"][np.linalg.norm(x - self.optimum, axis=1) < 30] = self.failure


@pytest.mark.parametrize("name", SINGLE_OBJECTIVE)
@pytest.mark.parametrize("constrained", [False, True])
def test_pymoo_result_is_best_feasible_finite_point(name, constrained):
    problem = Hostile(constrained, np.inf if "CMAES" in name else np.nan)  # CMAES never returns from its own NaN.
    result = solve(problem, create_algorithm(name))
    distances = np.linalg.norm(np.array(problem.points) - problem.optimum, axis=1)
    expected = distances[distances >= (60 if constrained else 30)].min() ** 2
    assert result.F.min() == pytest.approx(expected) and result.data["transfer"]


@pytest.mark.parametrize("method", ["auto", "WD"])
def test_deap_hall_of_fame_has_best_finite_point(method):
    problem = Hostile(False)
    toolbox, _ = create_user_toolbox()
    toolbox.register("evaluate", lambda individual: tuple(problem.evaluate(np.array(individual))))
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=1e-12, indpb=1)  # The host itself never fails.
    toolbox.register("mate", lambda first, second: (first, second))
    deap_stop.inject(toolbox, method, knowledge_base=copy_sources(), bounds=(-100, 100), budget=150)
    random.seed(1)
    hall = tools.HallOfFame(1)
    algorithms.eaSimple(toolbox.population(n=20), toolbox, 1, 1, 8, halloffame=hall, verbose=False)
    values = problem.evaluate(np.array(problem.points))[:, 0]
    assert np.isnan([event.f for event in deap_stop.transfer_log(toolbox)]).any()
    assert hall[0].fitness.values[0] == np.nanmin(values)


def test_engine_result_is_best_feasible_point():
    problem = Hostile(True)
    runs = stop.compare([problem], methods="auto", knowledge_base=copy_sources(), runs=1, budget=200, jobs=1)
    distances = np.linalg.norm(np.array(problem.points[-200:]) - problem.optimum, axis=1)
    assert runs["best"][0] == pytest.approx(distances[distances >= 60].min() ** 2)


@pytest.mark.parametrize("section", ["cv_eq", "cv_ieq", "cv_eps"])
def test_record_uses_constraint_tolerances_of_host(section, monkeypatch):
    config = default_config()
    config[section] = 0.05 if section == "cv_eps" else config[section] | {"eps": 0.05}
    monkeypatch.setattr(Individual, "default_config", staticmethod(lambda: config))
    constraints = {"constr_eq" if section == "cv_eq" else "constr_ieq": [lambda x: 1 - x.sum()]}
    kb = stop.KnowledgeBase()
    problem = FunctionalProblem(2, lambda x: (x**2).sum(), xl=0, xu=1, **constraints)
    result = solve(problem, create_algorithm("ga.GA"), ("n_gen", 25), knowledge_base=kb)
    assert kb[0].best.f[0] == result.F[0] < 0.49
    assert np.hstack([kb[0].table.g, kb[0].table.h])[:, 0] == pytest.approx(1 - kb[0].points.x.sum(axis=1))


@pytest.mark.parametrize("termination", [("n_evals", 130), ("n_gen", 5)])
@pytest.mark.parametrize("name", PYMOO)
@pytest.mark.slow
def test_run_spends_no_more_than_without_transfer(name, termination):
    problems = create_counted_problem(name), create_counted_problem(name)
    for problem, method in zip(problems, ("N", "auto"), strict=True):
        solve(problem, create_algorithm(name), termination, method=method)
    assert 0.7 * len(problems[0].points) < len(problems[1].points) <= len(problems[0].points)


def test_terminate_if_all_ends_at_largest_limit():
    sizes = []
    termination = TerminateIfAll(get_termination("n_evals", 8), get_termination("n_gen", 6))
    minimize(Counted([1, 2]), stop.SurrogateSearch(batch=4), termination, callback=lambda a: sizes.append(len(a.off)))
    assert sizes == [4] * 6


def test_random_state_is_accepted_as_seed():
    results = [
        solve(create_counted_problem(), create_algorithm("ga.GA"), seed=np.random.RandomState(1)) for _ in range(2)
    ]
    assert results[0].F == results[1].F and results[0].data["transfer"]


class Converting(ElementwiseProblem):
    def _evaluate(self, x, out, *args, **kwargs):
        x["width"] /= 1000
        out["F"] = (x["width"] - 0.005) ** 2


@pytest.mark.parametrize("is_ask_and_tell", [False, True])
def test_pymoo_objective_may_change_its_argument(is_ask_and_tell):
    kb = stop.KnowledgeBase()
    problem = Converting(vars={"width": Real(bounds=(1, 10))})
    host = stop.SurrogateSearch(batch=2).setup(problem, termination=("n_evals", 12), callback=stop.Recorder(kb))
    while host.has_next():
        host.tell(host.evaluator.eval(problem, host.ask())) if is_ask_and_tell else host.next()
    assert kb[0].points.f == pytest.approx((kb[0].points.x[:, 0] / 1000 - 0.005) ** 2)
    assert host.result().X["width"] == kb[0].best.x[0, 0]


def test_deap_objective_may_change_its_argument():
    def evaluate_in_other_units(individual):
        individual[:] = [gene / 2 for gene in individual]
        return (sum(individual),)

    toolbox, _ = create_user_toolbox()
    toolbox.register("evaluate", evaluate_in_other_units)
    deap_stop.record(toolbox, kb := stop.KnowledgeBase())
    algorithms.eaSimple(toolbox.population(n=10), toolbox, 1, 1, 3, verbose=False)
    assert kb[0].points.f == pytest.approx(kb[0].points.x.sum(axis=1) / 2)


def test_study_objective_may_change_its_argument():
    def compute_cost(x):
        x /= 2
        return x.sum()

    def search_randomly(objective, rng):
        while True:
            x = rng.uniform(2, 3, 2)
            assert objective(x) == pytest.approx(x.sum() / 2)

    problem = FunctionalProblem(2, compute_cost, xl=2, xu=3)
    runs = stop.compare([problem], algorithms=["ea", search_randomly], methods="N", runs=1, budget=100, jobs=1)
    assert (runs["best"] >= 2).all()


@pytest.mark.parametrize("way", ["minimize", "hooks", "surrogate"])
def test_pickled_result_has_no_other_runs(way):
    kb = stop.KnowledgeBase()
    kb.add(np.random.default_rng(0).random((3000, 6)), np.arange(3000), notes="CONFIDENTIAL")
    if way == "hooks":
        host = create_algorithm("ga.GA", sampling=stop.TransferSampling(knowledge_base=kb))
        hooks = stop.Callbacks(stop.TransferCallback(knowledge_base=kb), stop.Recorder(kb))
        result = minimize(create_counted_problem(), host, ("n_gen", 3), callback=hooks, save_history=True)
    else:
        host = create_algorithm("ga.GA") if way == "minimize" else stop.SurrogateSearch()
        result = solve(create_counted_problem(), host, ("n_gen", 3), knowledge_base=kb)
    content = cloudpickle.dumps(result)
    restored = pickle.loads(content)
    assert b"CONFIDENTIAL" not in content and len(content) < kb[0].points.x.nbytes
    assert restored.F == result.F and restored.pop is restored.algorithm.pop
    assert len(restored.data["transfer"]) == len(result.data["transfer"]) > 0


def test_pickled_individual_has_only_its_own_data():
    toolbox, _ = create_user_toolbox(creator.ContractIndividual)
    deap_stop.inject(toolbox, knowledge_base=copy_sources())
    deap_stop.record(toolbox, stop.KnowledgeBase(), name="customer", features={"price": 3})
    with pytest.warns(UserWarning, match=r"No earlier run has the features \['price'\]"):
        population, _ = algorithms.eaSimple(toolbox.population(n=20), toolbox, 1, 1, 5, verbose=False)
    content = pickle.dumps(population[0])
    assert len(content) < len(pickle.dumps(creator.ContractIndividual(population[0]))) + 150
    assert not any(text in content for text in (b"customer", b"price", b"source", b"_stop."))


def test_log_has_violation_and_generator():
    log = solve(Hostile(True), create_algorithm("ga.GA")).data["transfer"]
    distances = np.linalg.norm([event.x - get_small_instance().target.optimum for event in log], axis=1)
    assert [event.violation for event in log] == pytest.approx(np.maximum(60 - distances, 0))
    assert log[0].generator == "start" and len({event.generator for event in log}) > 1


def test_unknown_feature_is_reported():
    kb = stop.KnowledgeBase()
    kb.add([[0.5] * 6], [1], features={"load": 1})
    with pytest.warns(UserWarning, match=r"features \['Load'\].*are \['load'\]"):
        result = solve(create_counted_problem(), create_algorithm("ga.GA"), knowledge_base=kb, features={"Load": 2})
    assert "['Load']" in result.data["transfer_summary"]


@pytest.mark.filterwarnings("error:(?s).*(round int archive|unrounded_population)")
def test_pycma_integer_variables_stay_integer():
    host = create_algorithm("cmaes.CMAES", x0=np.zeros(6), normalize=False, sigma=20, integer_variables=[0, 1])
    result = solve(create_counted_problem(), host, ("n_evals", 300))
    assert all((x[:2] % 1 == 0).all() for x in [result.X, *(event.x for event in result.data["transfer"])])


def test_mocmaes_is_seeded_and_keeps_its_private_state():
    problem = Counted(get_small_instance().target.optimum, objectives=2)
    result = solve(problem, MOCMAES(12), ("n_gen", 6))
    host = result.algorithm
    assert host.norm.backward(host.par_Xn) == pytest.approx(host.parents.get("X"))
    assert {event.generation for event in result.data["transfer"]} == {0} and len(problem.points) == 72
    with pytest.raises(stop.InputError, match="private copies"):
        minimize(problem, MOCMAES(12), ("n_gen", 3), callback=stop.TransferCallback(knowledge_base=copy_sources()))


class HillClimber(Algorithm):
    """A user's algorithm. With `reads_copy`, it learns from its own copy of the offspring."""

    def __init__(self, reads_copy):
        super().__init__()
        self.reads_copy = reads_copy

    def _initialize_infill(self):
        return Population.new(X=self.random_state.uniform(-100, 100, (8, 6)))

    def _initialize_advance(self, infills=None, **kwargs):
        self.center = infills.get("X")[infills.get("F").argmin()]

    def _infill(self):
        x = np.clip(self.random_state.normal(self.center, 5, (8, 6)), -100, 100)
        self.samples = x / 100 if self.reads_copy else None
        return Population.new(X=x)

    def _advance(self, infills=None, **kwargs):
        x = 100 * self.samples if self.reads_copy else infills.get("X")
        assert x == pytest.approx(infills.get("X"))
        self.center = x[infills.get("F").argmin()]
        self.pop = infills


def test_user_algorithm_is_injected_into_or_only_seeded():
    assert max(event.generation for event in solve(create_counted_problem(), HillClimber(False)).data["transfer"]) > 0
    with pytest.warns(UserWarning, match="private copy of its offspring in samples"):
        assert {event.generation for event in solve(create_counted_problem(), HillClimber(True)).data["transfer"]} == {
            0
        }
    with pytest.raises(stop.InputError, match="Seed it"):
        hook = stop.TransferCallback(knowledge_base=copy_sources())
        minimize(create_counted_problem(), HillClimber(True), ("n_gen", 3), callback=hook)
