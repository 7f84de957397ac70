"""Recurring problems from other people's libraries: the BBOB functions of `ioh`, and the CEC modules in `pvlib`."""

from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd

import pymoo_stop as stop
from pymoo_stop.core.box import Box
from pymoo_stop.engine.solving import SourceSolver
from pymoo_stop.problems.drifting import Drifting, compute_shift
from pymoo_stop.problems.fitting import DIODE_BOX, DiodeCurve
from pymoo_stop.utils.arrays import Array

_SOURCES = 10
_SOLVER = SourceSolver.from_options("ea", 3000)
_DATA_SHEET = ["I_sc_ref", "V_oc_ref", "I_mp_ref", "V_mp_ref"]


class DriftingBBOB(Drifting):
    """One instance of a BBOB function in 10 variables, shifted as the drifting families are."""

    family = "bbob"

    def __init__(self, function: int, seed: int, number: int) -> None:
        self.function = function
        super().__init__(10, 1.0, seed, number)

    def create_model(self, dim: int, shared: np.random.Generator, task_rng: np.random.Generator) -> None:
        self.box = Box((-5, 5), dim)
        self.shift = compute_shift(self.offsets, self.drift, dim, shared, task_rng)

    def compute_landscape(self, z: Array) -> Array:
        problem = _get_bbob(self.function, self.seed % 50 + 1)
        return np.array(problem(z.tolist())) - problem.optimum.y

    def values(self, x: Array) -> Array:
        return self.compute_landscape(x - self.shift)


class Module(stop.BaseTask):
    """The diode fit of one real module. Its features are the four numbers on its data sheet."""

    precise = True
    rowwise = False

    def __init__(self, row: pd.Series) -> None:
        self.name = str(row.name)
        self.box = DIODE_BOX
        self.features = row[_DATA_SHEET].to_dict()
        self._curve = DiodeCurve(_compute_parameters(row.to_frame().T)[0])

    def values(self, x: Array) -> Array:
        return self._curve.compute_error(x)


def create_bbob_instance(function: int, seed: int) -> stop.Instance:
    target, *sources = (DriftingBBOB(function, seed, number) for number in range(_SOURCES + 1))
    return stop.Instance(f"bbob-{function}", target, sources, _SOLVER, seed=seed)


def create_module_instance(seed: int) -> stop.Instance:
    """Return a module drawn at random, with ten others as its sources."""
    target, *sources = (Module(row) for _, row in _load_modules().sample(_SOURCES + 1, random_state=seed).iterrows())
    return stop.Instance("cec-modules", target, sources, _SOLVER, seed=seed)


@cache
def _get_bbob(function: int, instance: int):
    import ioh

    return ioh.get_problem(function, instance, 10)


@cache
def _load_modules() -> pd.DataFrame:
    """Return the CEC module library that pvlib ships. Importing pvlib needs h5py, which has no Python 3.15 build."""
    directory = Path(metadata.distribution("pvlib").locate_file("pvlib/data"))
    table = pd.read_csv(max(directory.glob("sam-library-cec-modules-*.csv")), index_col=0, skiprows=[1, 2])
    table = table.loc[table["N_s"] == 60, [*_DATA_SHEET, "I_L_ref", "I_o_ref", "R_s", "R_sh_ref", "a_ref"]].astype(
        float
    )
    x = _compute_parameters(table)
    return table[(DIODE_BOX.clip_points(x) == x).all(axis=1)].drop_duplicates()


def _compute_parameters(table: pd.DataFrame) -> Array:
    columns = table["I_L_ref"], np.log10(table["I_o_ref"]), table["R_s"], np.log10(table["R_sh_ref"]), table["a_ref"]
    return np.column_stack(columns)
