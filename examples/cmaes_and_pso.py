"""Transfer into CMA-ES and PSO, and where the points came from."""

from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize

import pymoo_stop as stop

problem = stop.get_problem("stop2")

for algorithm in CMAES(), PSO():
    transfer = stop.TransferCallback()
    baseline = minimize(problem, algorithm, ("n_evals", 1000), seed=1)
    injected = minimize(problem, algorithm, ("n_evals", 1000), seed=1, callback=transfer)

    best = min(transfer.log, key=lambda event: event.f)
    print(f"{type(algorithm).__name__} took {len(transfer.log)} points; the best came from source {best.source}")
    print(f"plain: {baseline.F[0]:.3g}")
    print(f"injected: {injected.F[0]:.3g}")
