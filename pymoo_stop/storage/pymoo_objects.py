"""Reading pymoo's individuals and results through their attributes, without importing pymoo."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pymoo_stop.core.box import Bounds
from pymoo_stop.core.evaluation_table import ConstraintEncoding
from pymoo_stop.core.points import Points
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.core.values import Values
from pymoo_stop.core.variables import Description, Point, VariableCodec, Variables
from pymoo_stop.storage.array_import import create_history
from pymoo_stop.storage.run import History
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

type Individual = Any
type Problem = Any

_VARIABLE_KINDS = {"Real": "real", "Integer": "integer", "Binary": "binary", "Choice": "choice"}


def create_constraint_encoding(config: Mapping[str, Any], constraint_count: int) -> ConstraintEncoding:
    """Return the tolerances in the `config` of an individual.

    `cv_eps` bounds the sum of the violations, so each of the `constraint_count` constraints gets an equal part of it.
    """
    margin = config["cv_eps"] / max(constraint_count, 1)
    return ConstraintEncoding(config["cv_eq"]["eps"] + margin, config["cv_ieq"]["eps"] + margin)


class IndividualCodec:
    """Converts between the individuals of `problem` and arrays. `sample` and `variables` give the kinds."""

    def __init__(self, problem: Problem, sample: Sequence[Individual], variables: Variables | None = None) -> None:
        self.problem = problem
        self.residual_count: int | None = None
        self.encoding = create_constraint_encoding(type(sample[0]).default_config(), problem.n_constr)
        self._names = list(problem.vars) if getattr(problem, "vars", None) is not None else None
        points = self._list_variables(sample)
        if self._names is not None:
            self._codec = VariableCodec(points, *parse_declared_variables(problem, variables))
        else:
            self._dtype = np.result_type(*{np.asarray(member.X).dtype for member in sample})
            lower = -np.inf if problem.xl is None else problem.xl
            upper = np.inf if problem.xu is None else problem.xu
            bounds = None if problem.xl is None and problem.xu is None else (lower, upper)
            default_kind = get_declared_kind(problem) if self._dtype.kind != "b" else Kind.BINARY
            self._codec = VariableCodec(points, bounds, variables, default_kind)
        self.space = self._codec.space

    def _list_variables(self, members: Sequence[Individual]) -> list[Point]:
        if self._names is not None:
            return [[member.X[name] for name in self._names] for member in members]
        if len(members) and np.ndim(members[0].X) != 1:
            raise InputError("X must be a flat array. Matrices, trees and other structures cannot be transferred.")
        return [member.X for member in members]

    def encode(self, members: Sequence[Individual]) -> Array:
        """Return the codes (n, dim) of `members`."""
        return self._codec.encode(self._list_variables(members))

    def decode(self, x: Array) -> object:
        """Return the codes `x` of one point as the `X` of an individual."""
        if self._names is not None:
            return dict(zip(self._names, self._codec.decode(x), strict=True))
        if self.space.is_linear:
            return x.astype(float)
        keeps_dtype = self._dtype.kind not in "iu" or (self.space.kinds >= Kind.INTEGER).all()
        return np.array(self._codec.decode(x), self._dtype if keeps_dtype else float)

    def read_values(self, members: Sequence[Individual]) -> Values:
        """Copy the outputs of the evaluated `members`."""
        problem = self.problem
        return self.encoding.create_values(
            _read_output(members, "F", problem.n_obj),
            _read_output(members, "G", problem.n_ieq_constr),
            _read_output(members, "H", problem.n_eq_constr),
            self._read_residuals(members),
        )

    def _read_residuals(self, members: Sequence[Individual]) -> Array | None:
        """Return the output "residuals", if the first members of the run have it. Missing values are NaN."""
        if self.residual_count == 0:
            return None
        rows = [parse_residuals(member.data.get("residuals")) for member in members]
        if self.residual_count is None and rows:
            self.residual_count = max(map(len, rows)) if self.problem.n_obj == 1 else 0
        missing = np.full(self.residual_count or 0, np.nan)
        return np.reshape([row if len(row) == len(missing) else missing for row in rows], (len(rows), len(missing)))

    def read_points(self, members: Sequence[Individual]) -> Points:
        """Copy the variables and the outputs of the evaluated `members`."""
        return Points(self.encode(members), self.read_values(members))


def get_declared_kind(problem: Problem) -> Kind | None:
    """Return the kind of all variables according to `problem.vtype`, if that gives one."""
    kind = "" if problem.vtype is None else np.dtype(problem.vtype).kind
    return {"f": Kind.REAL, "i": Kind.INTEGER, "u": Kind.INTEGER, "b": Kind.BINARY}.get(kind)


def parse_declared_variables(problem: Problem, overrides: Variables | None) -> tuple[Bounds, dict[str, Description]]:
    """Return the bounds and the kinds in `problem.vars`, with the user's `overrides` of some kinds."""
    descriptions: dict[str, Description] = {}
    bounds = []
    for name, variable in problem.vars.items():
        classes = [base.__name__ for base in type(variable).__mro__ if base.__module__ == "pymoo.core.variable"]
        kind = next(filter(None, map(_VARIABLE_KINDS.get, classes)), None)
        if kind is None:
            raise InputError(f"The variable {name} must be a Real, Integer, Binary or Choice; got {variable!r:.60}")
        descriptions[name] = list(variable.options) if kind == "choice" else kind
        lower, upper = getattr(variable, "bounds", (None, None))
        bounds.append((-np.inf if lower is None else lower, np.inf if upper is None else upper))
    if overrides is not None and not (isinstance(overrides, Mapping) and overrides.keys() <= descriptions.keys()):
        raise InputError(f"With vars=, variables must be a dict of some of {', '.join(map(str, descriptions))}")
    lowers, uppers = np.array(bounds, float).T
    return (lowers, uppers), descriptions | {name: kind for name, kind in (overrides or {}).items() if kind is not None}


def _read_output(members: Sequence[Individual], name: str, width: int) -> Array:
    if not width:
        return np.empty((len(members), 0))
    try:
        return np.array([getattr(member, name) for member in members], float).reshape(len(members), width)
    except TypeError, ValueError:
        raise InputError(f"Each individual that is told needs its {name}: {width} numbers for this problem") from None


def parse_residuals(output: object) -> Array:
    """Return the `output` "residuals" of a problem as a flat array, which is empty unless it holds real numbers."""
    with suppress(ValueError):
        if (array := np.asarray(output)).dtype.kind in "fiu":
            return array.astype(float).ravel()
    return np.empty(0)


def list_members(individuals: Any) -> list[Individual]:
    """Return `individuals`, which is a population, one individual or None, as a list."""
    if individuals is None:
        return []
    return np.asarray(individuals).tolist() if isinstance(individuals, np.ndarray | list) else [individuals]


def parse_result(result: Any, variables: Variables | None) -> tuple[Space, History]:
    """Return the populations in `result`, each with its optimum: all with `save_history`, and otherwise the last."""
    states = result.history or [result.algorithm]
    if states[-1] is None or states[-1].pop is None:
        raise InputError("This result has no population")
    populations = [
        list({id(member): member for member in (*state.pop, *list_members(state.opt))}.values()) for state in states
    ]
    codec = IndividualCodec(result.problem, populations[0], variables)
    evaluation_counts = [state.evaluator.n_eval for state in states]
    return codec.space, create_history(list(map(codec.read_points, populations)), evaluation_counts)
