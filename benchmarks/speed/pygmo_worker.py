"""Print the CPU seconds of one pygmo run. This script runs under Python 3.14, and imports nothing of the project."""

import sys
import time

import pygmo


def run_algorithm(problem_name: str, dim: int) -> None:
    if problem_name in ("zdt1", "dtlz2"):
        problem = pygmo.zdt(1, dim) if problem_name == "zdt1" else pygmo.dtlz(2, dim, 3)
        algorithm, population_size = pygmo.nsga2(gen=191, seed=1), 52
    else:
        options = {"cr": 1.0, "eta_c": 15, "m": 1 / dim, "param_m": 15, "crossover": "sbx", "mutation": "polynomial"}
        problem = getattr(pygmo, problem_name)(dim)
        algorithm, population_size = pygmo.sga(gen=99, seed=1, **options), 50
    pygmo.algorithm(algorithm).evolve(pygmo.population(problem, population_size, seed=1))


if __name__ == "__main__":
    problem_name, dim, loop_count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    run_algorithm(problem_name, dim)
    start_time = time.process_time()
    for _ in range(loop_count):
        run_algorithm(problem_name, dim)
    print((time.process_time() - start_time) / loop_count)
