"""Design today's beam, starting from a spreadsheet of designs that were tried for other loads."""

from pathlib import Path

from pymoo.core.mixed import MixedVariableGA
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Choice, Integer, Real
from pymoo.optimize import minimize

import pymoo_stop as stop

METALS = {"steel": (1.0, 1.0), "aluminium": (0.4, 0.75), "titanium": (1.6, 4.0)}  # Strength and price.


class Beam(ElementwiseProblem):
    def __init__(self, load):
        self.load = load
        variables = {
            "metal": Choice(options=list(METALS)),
            "ribs": Integer(bounds=(0, 40)),
            "width": Real(bounds=(1, 200)),
            "height": Real(bounds=(1, 200)),
        }
        super().__init__(vars=variables, n_ieq_constr=2)

    def _evaluate(self, x, out, *args, **kwargs):
        strength, price = METALS[x["metal"]]
        out["F"] = price * (x["width"] * x["height"] + 1.5 * x["ribs"] ** 2)
        stress = self.load / (strength * x["width"] * x["height"] ** 2)
        out["G"] = [stress - 1, x["height"] / x["width"] / (2 + x["ribs"]) - 1]


kb = stop.KnowledgeBase()
kb.add_table(
    Path(__file__).with_name("beams.csv"),
    minimize="cost",
    constraints=["overstress", "buckling"],
    features="load",
    run="project",
)
print(kb)

target, budget = Beam(load=5200), ("n_evals", 200)
baseline = minimize(target, MixedVariableGA(20), budget, seed=1)
helped = stop.minimize(target, MixedVariableGA(20), budget, seed=1, knowledge_base=kb, features={"load": 5200})
print(f"plain: {baseline.F[0]:.4g}")
print(f"injected: {helped.F[0]:.4g} with {helped.X}")
