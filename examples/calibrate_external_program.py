"""Calibrate an external program to each day's measurements, on a process pool. It prints six digits, and may crash."""

import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from pymoo.core.problem import ElementwiseProblem

import pymoo_stop as stop

PROGRAM = [sys.executable, "-I", "-S", str(Path(__file__).parent / "programs" / "reactor.py")]
NAMES = ["k1", "k2", "e1", "e2", "order"]


class SimulationError(Exception):
    pass


def run_simulation(temperature, parameters):
    process = subprocess.run([*PROGRAM, *map(str, [temperature, *parameters])], capture_output=True, text=True)
    if process.returncode:
        raise SimulationError(process.stderr)
    return np.array(process.stdout.split(), float)


class Calibration(ElementwiseProblem):
    def __init__(self, temperature, measured):
        super().__init__(n_var=5, xl=[0.1, 0.05, 0, 0, 0.8], xu=[4, 2, 2, 2, 2])
        self.temperature = temperature
        self.measured = measured

    def _evaluate(self, x, out, *args, **kwargs):
        out["residuals"] = run_simulation(self.temperature, x) - self.measured
        out["F"] = np.sqrt((out["residuals"] ** 2).mean())


def main():
    rng = np.random.default_rng(1)
    with ProcessPoolExecutor(4) as executor:
        for day, temperature in enumerate([330, 331, 329, 330, 332], 1):
            # Read your own data here. The catalyst ages, so the rates fall a little each day.
            rates = np.array([1.2, 0.4, 0.9, 0.5, 1.3]) * [0.98**day, 0.99**day, 1, 1, 1]
            measured = run_simulation(temperature, rates) + rng.normal(0, 0.001, 12)
            result = stop.minimize(
                Calibration(temperature, measured),
                stop.SurrogateSearch(executor=executor, tolerance=1e-4),
                ("n_evals", 150),
                seed=day,
                knowledge_base="calibrations",
                name=f"day {day}",
                variables=NAMES,
                catch=SimulationError,
            )
            fitted = ", ".join(f"{name} = {value:.3f}" for name, value in zip(NAMES, result.X, strict=True))
            print(f"Day {day}: error {result.F[0]:.4f} after {result.algorithm.evaluator.n_eval} simulations; {fitted}")


if __name__ == "__main__":
    main()
