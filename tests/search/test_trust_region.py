"""The trust-region search on sequences of tasks with known optima, through the public interfaces."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import ElementwiseProblem
from scipy import optimize

import pymoo_stop as stop

DIM = 6
ROOT = np.linalg.qr(np.random.default_rng(0).normal(size=(DIM, DIM)))[0] * np.geomspace(1, 20, DIM)
TIMES = np.linspace(0, 3, 30)


class Model(ElementwiseProblem):
    def __init__(self, function, dim=DIM, bounds=(0, 1), **options):
        super().__init__(n_var=dim, xl=bounds[0], xu=bounds[1], **options)
        self.function = function

    def _evaluate(self, x, out):
        out.update(self.function(x))


def create_center(index, rank=DIM):
    directions = np.random.default_rng(1).normal(size=(rank, DIM)) / np.sqrt(rank)
    return 0.5 + 0.04 * np.random.default_rng(index).normal(size=rank) @ directions


def create_bowl(index, rank=DIM, convert=float):
    center = create_center(index, rank)
    return Model(lambda x: {"F": convert(100 + (((x - center) @ ROOT) ** 2).sum())})


def predict_signal(x):
    return x[0] * np.exp(-x[1] * TIMES) + x[2] * np.sin((2 + x[3]) * TIMES) + x[4] * TIMES + x[5]


def create_fit(index, transform=lambda residuals: residuals, ridge=0.0):
    data = predict_signal(create_center(index))

    def evaluate(x):
        residuals = predict_signal(x) - data
        return {"F": np.sqrt((residuals**2).sum() + ridge * x @ x), "residuals": transform(residuals)}

    return Model(evaluate)


def solve(problem, knowledge_base, host="surrogate", budget=60, **options):
    algorithm = stop.SurrogateSearch() if host == "surrogate" else GA(20)
    stop.minimize(problem, algorithm, ("n_evals", budget), seed=1, knowledge_base=knowledge_base, quiet=True, **options)
    return knowledge_base[-1].points


def solve_sequence(problems, host="surrogate", budget=60, **options):
    knowledge_base = stop.KnowledgeBase()
    return [solve(problem, knowledge_base, host, budget, **options) for problem in problems][-1]


def count_evaluations(points, target):
    return next(iter(np.flatnonzero((points.f <= target) & points.values.feasible) + 1), np.inf)


def import_tables(create_problem, count=5):
    knowledge_base = stop.KnowledgeBase()
    for index in range(count):
        problem = create_problem(index)
        start = optimize.minimize(lambda x, problem=problem: problem.function(x)["F"], np.full(DIM, 0.5)).x
        x = np.vstack([start, start + 0.05 * np.random.default_rng(index).normal(size=(50, DIM))])
        knowledge_base.add(x, problem.evaluate(x), bounds=(0, 1))
    return knowledge_base


@pytest.mark.parametrize("host", ["surrogate", "ga"])
def test_hessian_from_tables_gives_a_newton_step_after_one_gradient(host):
    points = solve(create_bowl(9), import_tables(create_bowl), host)
    assert count_evaluations(points, 100 + 1e-3) <= DIM + 8


@pytest.mark.parametrize("switch", ["landscape", "descent", "directions"])
def test_each_part_saves_evaluations_under_a_drift_of_rank_one(switch):
    counts = [
        count_evaluations(solve(create_bowl(9, 1), import_tables(lambda i: create_bowl(i, 1)), "ga", method=m), 100.001)
        for m in ("auto", stop.Auto(**{switch: False}))
    ]
    assert counts[0] <= 5 and counts[0] < counts[1]


def test_six_digits_cost_no_evaluations():
    def create_rounded(index):
        return create_bowl(index, convert=lambda value: float(f"{value:g}"))

    points = solve(create_rounded(9), import_tables(create_bowl))
    assert count_evaluations(points, 100.002) <= DIM + 10


@pytest.mark.parametrize("host", ["surrogate", "ga"])
def test_jacobian_of_residuals_carries_over(host):
    points = solve_sequence(map(create_fit, range(4)), host, 50)
    assert points.values.residuals.shape == (50, len(TIMES))
    assert count_evaluations(points, 1e-3) < 7  # One finite-difference Jacobian would cost 7.


def test_advisor_takes_residuals():
    knowledge_base = stop.KnowledgeBase()
    solve(create_fit(0), knowledge_base, budget=30)
    advisor, rng = stop.Advisor(knowledge_base, bounds=(0, 1), dim=DIM, budget=30, seed=1), np.random.default_rng(0)
    values = []
    for _ in range(15):
        for x in [*advisor.ask(1), rng.random(DIM)]:
            out = create_fit(1).function(x)
            advisor.tell(x, out["F"], residuals=out["residuals"])
            values.append(out["F"])
    assert min(values) < 1e-4


@pytest.mark.parametrize("transform", [lambda residuals: residuals[::-1], lambda residuals: np.append(residuals, 0)])
def test_residuals_of_another_meaning_cost_little(transform):
    points = solve_sequence([create_fit(0), create_fit(1), create_fit(2, transform)], budget=40)
    assert count_evaluations(points, 1e-3) <= 4 * DIM


def test_residuals_that_omit_a_term_are_ignored():
    problem = create_fit(2, ridge=0.3)
    expected = optimize.minimize(lambda x: problem.function(x)["F"], np.full(DIM, 0.5), bounds=[(0, 1)] * DIM).fun
    assert solve_sequence([create_fit(0), problem], budget=120).f.min() == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("output", [None, "text", {"a": 1}])
def test_output_named_residuals_may_be_anything(output):
    points = solve_sequence([create_fit(index, lambda _: output) for index in range(2)], "ga", 40)
    assert len(points.x) == 40 and points.f.min() < points.f[0]


def create_polytope(index):
    normals = np.random.default_rng(0).normal(size=(200, DIM))
    limits = normals @ create_center(index) + 0.2 * np.linalg.norm(normals, axis=1)
    optimum = optimize.linprog(np.ones(DIM), normals, limits, np.eye(DIM)[:1], [0.5], bounds=(0, 1)).fun
    options = {"n_ieq_constr": 200, "n_eq_constr": 1}
    return Model(lambda x: {"F": x.sum(), "G": normals @ x - limits, "H": x[0] - 0.5}, **options), optimum


def test_hundreds_of_constraints_and_an_equality_carry_over():
    knowledge_base = stop.KnowledgeBase()
    for index in range(3):
        solve(create_polytope(index)[0], knowledge_base, budget=40)
    problem, optimum = create_polytope(3)
    counts = [
        count_evaluations(solve(problem, stop.KnowledgeBase(knowledge_base), "ga", 40, method=method), optimum + 1e-3)
        for method in ("auto", stop.Auto(constraints=False))
    ]
    assert counts[0] <= 5 < DIM < counts[1]


def test_integers_reach_the_optimum_of_a_rotated_bowl():
    def create_lattice(index):
        center = (100 * create_center(index)).round()
        return Model(lambda x: {"F": (((x - center) @ ROOT) ** 2).sum()}, bounds=(0, 100), vtype=int)

    points = solve_sequence(map(create_lattice, range(4)), budget=80)
    assert (points.x == points.x.round()).all() and count_evaluations(points, 0) <= 40


def test_random_steps_cross_plateaus():
    def create_stairs(index):
        return Model(lambda x: {"F": np.abs((40 * (x - create_center(index))).round()).sum()})

    knowledge_base = stop.KnowledgeBase()
    knowledge_base.add([create_center(0)], [0], bounds=(0, 1))
    values = [
        solve(create_stairs(1), stop.KnowledgeBase(knowledge_base), "ga", 300, method=method).f.min()
        for method in (stop.Auto(descent=False), stop.Auto(descent=False, steps=False))
    ]
    assert values[0] <= 1 < values[1]


def test_restarts_leave_the_basin_of_the_sources():
    knowledge_base = stop.KnowledgeBase()
    knowledge_base.add([[0.05, 0.05]], [1], bounds=(0, 1))
    problem = Model(lambda x: {"F": min(1 + 1e3 * ((x - 0.05) ** 2).sum(), 500 * ((x - 0.9) ** 2).sum())}, 2)
    assert solve(problem, knowledge_base, budget=120).f.min() < 0.5


def test_best_point_inside_narrowed_bounds_is_evaluated():
    knowledge_base = stop.KnowledgeBase()
    knowledge_base.add([[8, 8], [1.5, 1.5], [3, 4]], [0, 1, 9], bounds=(0, 10))
    points = solve(Model(lambda x: {"F": x.sum()}, 2, (0, 5)), knowledge_base, budget=2)
    assert points.x == pytest.approx(np.array([[5, 5], [1.5, 1.5]]))


DEGENERATE = {
    "constant": lambda x, rng: 1.0,
    "huge": lambda x, rng: 1e25 * x @ x,
    "tiny": lambda x, rng: 1e-200 * x @ x,
    "noise": lambda x, rng: rng.normal(),
    "failing": lambda x, rng: np.nan if rng.random() < 0.4 else x @ x,
    "penalty": lambda x, rng: 1e300 if x[0] > 0.5 else -x[0],
    "linear": lambda x, rng: x.sum(),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=settings().max_examples // 2)
@given(st.sampled_from(list(DEGENERATE)), st.sampled_from([None, *DEGENERATE]), st.integers(1, 3), st.booleans())
def test_degenerate_outputs_give_valid_points(objective, constraint, dim, is_surrogate):
    rng = np.random.default_rng(dim)

    def evaluate(x):
        return {"F": DEGENERATE[objective](x, rng)} | ({"G": DEGENERATE[constraint](x, rng) - 1} if constraint else {})

    problems = [Model(evaluate, dim, n_ieq_constr=int(bool(constraint)))] * 3
    points = solve_sequence(problems, "surrogate" if is_surrogate else "ga", 20)
    assert len(points.x) == 20 and (np.abs(points.x - 0.5) <= 0.5).all()
