import copy

import cloudpickle
import numpy as np
import pytest
from helpers import Counted, get_small_instance
from hosts import PYMOO, create_algorithm, create_counted_problem
from pymoo.core.callback import Callback, CallbackCollection
from pymoo.core.evaluator import Evaluator
from pymoo.core.repair import Repair
from pymoo.optimize import minimize
from pymoo.termination import get_termination

import pymoo_stop as stop
from pymoo_stop.adapters.pymoo.gaussian import get_pycma_state
from pymoo_stop.methods.names import PAPER_METHODS, STRATEGIES

SEEDABLE = [name for name in PYMOO if "RandomSearch" not in name]


def solve(host=None, problem=None, budget=240, seed=1, **options):
    problem = problem or stop.get_problem(get_small_instance())
    return minimize(problem, host or create_algorithm("ga.GA"), ("n_evals", budget), seed=seed, **options)


def create_seeded(name, method="WD"):
    sampling = stop.TransferSampling(method, knowledge_base=get_small_instance().knowledge_base)
    return create_algorithm(name, **{"x0" if name.startswith(("cmaes", "nelder", "pattern")) else "sampling": sampling})


@pytest.mark.parametrize("name", [*SEEDABLE, "nelder.NelderMead", "pattern.PatternSearch"])
@pytest.mark.slow
def test_seeding_is_charged_and_fills_the_population(name):
    problem, sizes = create_counted_problem(name), []
    for host in create_algorithm(name), create_seeded(name):
        problem.points.clear()
        result = solve(host, problem, 400, callback=lambda a: a.n_gen == 1 and sizes.append(len(a.off)))
    assert sizes[0] == sizes[1] or name.startswith("nelder")
    assert result.algorithm.evaluator.n_eval == len(problem.points)
    assert all((problem.points[event.evaluations] == event.x).all() for event in result.data["transfer"])
    assert len(result.data["transfer"]) > 0


@pytest.mark.parametrize(
    "method", [*PAPER_METHODS, *(name for name, make in STRATEGIES.items() if not make().needs_surrogate)]
)
def test_every_method_seeds(method):
    result = solve(create_seeded("de.DE", method), budget=400)
    assert len(result.pop) == 12
    assert bool(result.data["transfer"]) == (method != "N") or method == "AMTEA"  # It may give the sources no weight.


def test_sampling_and_callback_share_a_log_with_the_users_callback():
    class Counting(Callback):
        def notify(self, algorithm):
            self.data["calls"] = self.data.get("calls", 0) + 1

    user_callback, transfer = Counting(), stop.TransferCallback("WD")
    result = solve(create_seeded("ga.GA"), callback=stop.Callbacks(user_callback, transfer))
    assert user_callback.data["calls"] == result.algorithm.n_gen - 1 and transfer.log is result.data["transfer"]
    assert {0, 1, 2} <= {event.generation for event in transfer.log}


@pytest.mark.parametrize("name", ["ga.GA", "pso.PSO", "cmaes.CMAES", "g3pcx.G3PCX"])
def test_every_way_to_run_gives_the_same_result(name):
    callback, problem = stop.TransferCallback("points"), stop.get_problem(get_small_instance())
    expected = solve(create_algorithm(name), callback=callback).X
    results = [
        solve(create_algorithm(name), callback=callback),
        solve(create_algorithm(name), callback=CallbackCollection(callback)),
        solve(create_algorithm(name), callback=callback, save_history=name != "g3pcx.G3PCX"),
    ]
    if name != "cmaes.CMAES":  # Its constructor hands unknown arguments to pycma.
        results.append(solve(create_algorithm(name, callback=callback)))
    assert callback.log is results[-1].data["transfer"]
    hosts = [
        create_algorithm(name).setup(problem, termination=("n_evals", 240), seed=1, callback=callback) for _ in "ab"
    ]
    for host in hosts if name == "cmaes.CMAES" else ():  # pycma draws from one global generator.
        host.run()
    while hosts[0].has_next():
        for host in hosts:
            host.tell(infills=host.evaluator.eval(problem, host.ask()))
    assert all((expected == result.X).all() for result in [*results, *(host.result() for host in hosts)])


def test_offspring_may_be_evaluated_as_copies():
    problem, callback = stop.get_problem(get_small_instance()), stop.TransferCallback("R")
    host = create_algorithm("ga.GA").setup(problem, seed=1, callback=callback)
    for _ in range(4):
        host.tell(infills=Evaluator().eval(problem, copy.deepcopy(host.ask())))
    assert [event.f for event in callback.log] == pytest.approx(
        [get_small_instance().target(e.x) for e in callback.log]
    )
    assert 1 <= len(callback.log) <= 3  # R may draw a point again, which is then not evaluated.


@pytest.mark.parametrize("method", ["points", "KLD"])
def test_cloudpickle_checkpoint_resumes_exactly(method):
    def create_callbacks():
        return stop.Callbacks(stop.TransferCallback(method), stop.Recorder(stop.KnowledgeBase()))

    complete = solve(callback=create_callbacks())
    restored = cloudpickle.loads(cloudpickle.dumps(solve(budget=60, callback=create_callbacks()).algorithm))
    restored.termination = get_termination("n_evals", 240)
    resumed = minimize(restored.problem, restored)
    assert (resumed.X == complete.X).all() and len(resumed.data["transfer"]) == len(complete.data["transfer"])
    assert [len(run) for run in restored.callback.callbacks[1].knowledge_base] == [20]


def test_log_tells_which_points_survived():
    populations, callback = [], stop.TransferCallback("R")
    solve(budget=600, callback=stop.Callbacks(lambda a: populations.append(a.pop.get("X")), callback))
    assert {event.survived for event in callback.log} == {True, False}
    assert all(event.survived == (populations[event.generation] == event.x).all(1).any() for event in callback.log)


@pytest.mark.parametrize("name", ["ga.GA", "cmaes.CMAES", "cmaes.SimpleCMAES"])
def test_one_good_point_neither_floods_nor_ends_a_run(name):
    kb = stop.KnowledgeBase()
    kb.add([[get_small_instance().target.optimum]], [[0]], bounds=(-100, 100))
    result = solve(create_algorithm(name), budget=1000, callback=stop.TransferCallback("E", knowledge_base=kb))
    assert (
        result.algorithm.evaluator.n_eval >= 1000
        and (result.pop.get("X") == result.data["transfer"][0].x).all(1).sum() <= 1
    )


@pytest.mark.parametrize("name", ["cmaes.CMAES", "cmaes.SimpleCMAES"])
def test_pycma_is_told_the_points_that_were_evaluated(name):
    def check_told_points(host):
        if host.n_gen > 1 and (es := get_pycma_state(host)) is not None:
            seen.append(get_small_instance().target(host.norm.backward(es.best.x)) / es.best.f)

    seen = []
    solve(create_algorithm(name), callback=stop.Callbacks(check_told_points, stop.TransferCallback("WD")))
    assert len(seen) > 10 and seen == pytest.approx([1] * len(seen))


def test_warm_start_moves_cmaes_to_the_source():
    kb, problem = stop.KnowledgeBase(), create_counted_problem()
    kb.add([np.full((10, 6), 60.0)], [range(10)], bounds=(-100, 100))
    host = create_algorithm("cmaes.CMAES", x0=np.full(6, -60.0), sigma=0.01, pop_size=200)
    solve(host, problem, 100, callback=stop.TransferCallback("WS-CMA-ES", knowledge_base=kb))
    assert np.mean(problem.points[1:201]) == pytest.approx(60, abs=3)
    assert np.std(problem.points[1:201]) == pytest.approx(20, abs=3)


def test_algorithms_repair_applies_to_transferred_points():
    class OnGrid(Repair):
        def _do(self, problem, x, **kwargs):
            return x.round()

    problem, kb = create_counted_problem(), get_small_instance().knowledge_base
    host = create_algorithm("ga.GA", repair=OnGrid(), sampling=stop.TransferSampling(knowledge_base=kb))
    solve(host, problem, callback=stop.TransferCallback("WD", knowledge_base=kb))
    assert (np.array(problem.points) % 1 == 0).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [("nelder.NelderMead", "x0=TransferSampling"), ("pattern.PatternSearch", "Seed it"), ("direct.DIRECT", "GA, DE")],
)
def test_algorithms_that_cannot_take_points_say_what_works(name, message):
    with pytest.raises(stop.InputError, match=message):
        solve(create_algorithm(name), callback=stop.TransferCallback())


def test_random_search_cannot_be_seeded():
    with pytest.raises(stop.InputError, match="use TransferCallback"):
        solve(create_seeded("random_search.RandomSearch"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vtype": int}, "integers or a permutation"),
        ({"xl": None}, "no bounds"),
        ({"n_var": 2, "xl": np.zeros(2), "xu": np.ones(2)}, "same dimension"),
    ],
)
def test_unsuitable_problems_are_refused(change, message):
    problem = create_counted_problem()
    vars(problem).update(change)
    with pytest.raises(stop.InputError, match=message):
        solve(create_seeded("ga.GA"), problem)


def test_problem_without_a_knowledge_base_is_refused():
    with pytest.raises(stop.InputError, match="knowledge_base="):
        solve(problem=Counted([0, 0]), callback=stop.TransferCallback())


def test_failed_evaluations_do_not_disturb_transfer():
    class Failing(Counted):
        def _evaluate(self, x, out, *args, **kwargs):
            super()._evaluate(x, out)
            out["F"][x[:, 1] > self.optimum[1] + 5] = np.nan

    kb = stop.KnowledgeBase()
    for _ in range(2):
        callback = stop.Callbacks(stop.Recorder(kb), stop.TransferCallback(knowledge_base=kb))
        solve(problem=Failing([10, 20]), callback=callback)
    assert kb[1][-1].f[0] <= kb[0][-1].f[0] < 100


@pytest.mark.parametrize("name", ["cmaes.CMAES", "cmaes.SimpleCMAES"])
@pytest.mark.slow
def test_valley_follower_counts_its_trials_and_helps(name):
    problem, evaluated = stop.get_problem("bent-cigar"), []
    baseline = np.median([solve(create_algorithm(name), problem, 1200, seed).F[0] for seed in (1, 2, 3)])
    problem.callback = lambda x, out: evaluated.append(len(x))
    results = [solve(create_algorithm(name), problem, 1200, seed, callback=stop.ValleyFollower()) for seed in (1, 2, 3)]
    assert np.median([result.F[0] for result in results]) < 1e-3 * baseline
    assert sum(result.algorithm.evaluator.n_eval for result in results) == sum(evaluated)
    with pytest.raises(stop.InputError, match="not GA"):
        solve(callback=stop.ValleyFollower())


@pytest.mark.parametrize("name", ["cmaes.CMAES", "cmaes.SimpleCMAES"])
@pytest.mark.slow
def test_bad_points_do_not_distort_the_covariance_of_a_cma_es(name):
    problem = stop.get_problem("Sphere-Ta-l1-10-5")
    baseline, injected = (
        np.median(
            [
                minimize(problem, create_algorithm(name), ("n_evals", 1500), seed=seed, callback=hook).F
                for seed in range(1, 4)
            ]
        )
        for hook in map(stop.TransferCallback, ("N", "R"))
    )
    assert injected < 10 * baseline
