"""One call fills a DEAP toolbox, and one more argument adds transfer."""

import random

from deap import algorithms, base

import deap_stop

for label, transfer in ("plain", None), ("injected", "auto"):
    random.seed(1)
    toolbox = base.Toolbox()
    deap_stop.register(toolbox, "stop5", transfer=transfer)
    population, _ = algorithms.eaMuPlusLambda(toolbox.population(n=50), toolbox, 50, 50, 0.9, 0.1, 39, verbose=False)
    print(f"{label}: {min(individual.fitness.values[0] for individual in population):.3g}")
