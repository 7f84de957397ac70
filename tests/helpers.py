import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from pymoo.core.problem import Problem

import pymoo_stop as stop
from pymoo_stop.methods.names import STRATEGIES
from pymoo_stop.sources.sources import Sources
from pymoo_stop.transfer.strategy import Batch

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
SMALL = "Sphere-Ta-h2-6-8"
COMMAND = [sys.executable, "-m", "pymoo_stop"]
FOR_ANY_HOST = [name for name, make in STRATEGIES.items() if not make().needs_surrogate]
seeds = st.integers(0, 2**32)


@cache
def load_reference(name):
    return json.loads((DATA / f"{name}.json").read_text())


def get_published_path(name):
    path = Path(os.environ.get("STOP_INSTANCES", "absent"), f"{name}.mat")
    if not path.exists():
        pytest.skip("STOP_INSTANCES does not name a directory with the published instances")
    return path


@cache
def get_small_instance():
    return stop.get_instance(SMALL, source_budget=2000)


class Counted(Problem):
    """A shifted sphere that keeps every point that it evaluates."""

    def __init__(self, optimum, lower=-100, upper=100, objectives=1, constrained=False):
        super().__init__(n_var=len(optimum), n_obj=objectives, n_ieq_constr=int(constrained), xl=lower, xu=upper)
        self.optimum, self.points = np.array(optimum, float), []

    def __deepcopy__(self, memo):
        return self

    def _evaluate(self, x, out, *args, **kwargs):
        self.points.extend(x.copy())
        out["F"] = np.column_stack([((x - self.optimum - i) ** 2).sum(axis=1) for i in range(self.n_obj)])
        if self.n_ieq_constr:
            out["G"] = self.optimum[0] + 1 - x[:, 0]


def create_knowledge_base(populations):
    """A knowledge base of one-generation runs, whose members are best first as given."""
    kb = stop.KnowledgeBase()
    for x in populations:
        kb.add([x], [np.arange(len(x))])
    return kb


def create_unit_sources(kb):
    return Sources.of(kb, stop.Space((0, 1), kb.dim))


def create_batch(x, *, generation=0, evaluations=10**6, room=10, seed=0):
    rngs = [np.random.default_rng([seed, run]) for run in range(len(x))]
    return Batch(
        np.array(x), np.tile(np.arange(len(x[0]), dtype=float), (len(x), 1)), evaluations, generation, room, rngs
    )


def draw_mutations(size):
    """Up to five byte changes, and where to cut the file."""
    changes = st.lists(st.tuples(st.integers(0, size - 1), st.integers(0, 255)), max_size=5)
    return st.tuples(changes, st.one_of(st.just(size), st.integers(0, size)))


def apply_mutation(content, mutation):
    changed = bytearray(content)
    for index, value in mutation[0]:
        changed[index] = value
    return bytes(changed[: mutation[1]])


def run_python(code, cwd=None):
    done = subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stdout
