"""A STOP problem in an ordinary pymoo script, without transfer and with it."""

from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.optimize import minimize

import pymoo_stop as stop

problem = stop.get_problem("stop5")

baseline = minimize(problem, GA(pop_size=50), ("n_evals", 1000), seed=1)
seeded = minimize(problem, GA(pop_size=50, sampling=stop.TransferSampling()), ("n_evals", 1000), seed=1)
injected = minimize(problem, GA(pop_size=50), ("n_evals", 1000), seed=1, callback=stop.TransferCallback())

print(f"plain: {baseline.F[0]:.3g}")
print(f"seeded: {seeded.F[0]:.3g}")
print(f"injected: {injected.F[0]:.3g}")
