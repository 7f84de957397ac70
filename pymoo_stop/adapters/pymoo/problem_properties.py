"""The bounds, the knowledge base and the default sampling of a pymoo problem."""

import numpy as np
from pymoo.core.mixed import MixedVariableSampling
from pymoo.core.problem import Problem
from pymoo.core.sampling import Sampling
from pymoo.operators.sampling.rnd import BinaryRandomSampling, FloatRandomSampling, IntegerRandomSampling

from pymoo_stop.core.box import Box
from pymoo_stop.core.space import Kind
from pymoo_stop.storage.knowledge_base import KnowledgeBase
from pymoo_stop.storage.pymoo_objects import get_declared_kind
from pymoo_stop.utils.validation import InputError


def get_box(problem: Problem) -> Box:
    """Return a problem's bounds; refuse a problem that has none, or variables that are not continuous."""
    name = type(problem).__name__
    if getattr(problem, "vars", None) is not None:
        raise InputError(f"{name} has mixed variables (vars=). Here only continuous variables work.")
    if problem.vtype is not None and np.dtype(problem.vtype).kind != "f":
        raise InputError(
            f"{name} has variables of type {np.dtype(problem.vtype)}. Here only continuous variables work."
        )
    if not problem.has_bounds():
        raise InputError(f"{name} has no bounds. Give it xl and xu, so that runs can be compared in one box.")
    return Box((problem.xl, problem.xu), problem.n_var if problem.n_var > 0 else np.size(problem.xl))


def is_dynamic(problem: Problem) -> bool:
    """Return whether the values of `problem` change with time. That is not noise."""
    return hasattr(problem, "tic")


def get_knowledge_base(problem: Problem) -> KnowledgeBase:
    """Return the knowledge base that comes with one of our problems."""
    knowledge_base = getattr(problem, "knowledge_base", None)
    if not isinstance(knowledge_base, KnowledgeBase):
        raise InputError(
            f"{type(problem).__name__} has no knowledge base of its own. Pass knowledge_base=, "
            "for example a directory for your runs."
        )
    return knowledge_base


def get_default_sampling(problem: Problem, *, integers_allowed: bool = False) -> Sampling:
    """Return the sampling that fits a problem's variables. Integers may also be a permutation."""
    if getattr(problem, "vars", None) is not None:
        return MixedVariableSampling()
    if type(problem).__module__.startswith("pymoo_stop.") and "sampling" in problem.operators:
        return problem.operators["sampling"]
    if get_declared_kind(problem) is Kind.BINARY:
        return BinaryRandomSampling()
    if get_declared_kind(problem) is Kind.INTEGER and integers_allowed:
        return IntegerRandomSampling()
    if get_declared_kind(problem) is Kind.INTEGER:
        raise InputError(
            "The variables may be integers or a permutation. Pass sampling=IntegerRandomSampling() or "
            "sampling=PermutationRandomSampling() to TransferSampling."
        )
    get_box(problem)
    return FloatRandomSampling()
