"""From the points of earlier runs to the target's normalized space."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from pymoo_stop.core.labels import Label
from pymoo_stop.core.space import Kind, Space
from pymoo_stop.storage.run import Run
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

_MARGIN = 1.0  # Where the target has no bounds, it gets the sources' extent, and this many times that on each side.


class Alignment:
    """Maps points of `runs` into the normalized space of one space.

    A variable that a run lacks, or that is inactive in a point, gets its value at the latest run that has it, or
    else the middle of its range.
    """

    def __init__(self, runs: Sequence[Run], space: Space, align: str | None) -> None:
        self._runs = runs
        self._align = align
        self._given = space
        spaces = {run.space.key: run.space for run in runs}
        self._fitting = {key for key, other in spaces.items() if (space.match_columns(other) >= 0).any()}
        if runs and not self._fitting:
            latest = runs[-1].space
            raise InputError(
                f"No run in the knowledge base fits this problem. It has {space.dim} variables ({space}, named "
                f"{space.names!r:.200}), and the latest run has {latest.dim} ({latest}, named {latest.names!r:.200}). "
                "Unnamed runs need the same dimension; name the variables, with vars= or variables=[...], to match "
                "them by name."
            )
        self.space = space if space.is_bounded else space.fill_bounds(*self._compute_extent())

    def get_cache_key(self, run: Run) -> Hashable:
        """Return everything besides `run` on which its aligned points depend."""
        fillers = self._fillers.tobytes() if self._needs_fillers(run) else None
        return self.space.key, self._given.is_bounded, self._align, fillers

    def _needs_fillers(self, run: Run) -> bool:
        has_options = bool(self.space.options or run.space.options)
        return (
            (run.space.names, run.space.dim) != (self.space.names, self.space.dim)
            or has_options
            or run.about.has_inactive_values
        )

    def find_unmatched_options(self) -> dict[str, list[Label]]:
        """Return, by variable name, the values of the runs' best points that are not valid options of the target."""
        unmatched: dict[str, dict[str, Label]] = {}
        for run in filter(self.is_compatible, self._runs):
            if not (self.space.options or run.space.options):
                continue
            x = run.best.x if run.about.has_values else run.points.x
            other_columns = self._given.match_columns(run.space)
            is_active = (other_columns >= 0) & ~np.isnan(x[:, other_columns])
            for row, column in np.argwhere(np.isnan(self._convert_points(run, x)) & is_active).tolist():
                other_column = other_columns[column]
                code = x[row, other_column].item()
                labels = run.space.labels.get(other_column)
                label = run.space.decode_number(other_column, code) if labels is None else labels[int(code)]
                unmatched.setdefault(self.space.name(column), {})[repr(label)] = label
        return {name: list(labels.values()) for name, labels in unmatched.items()}

    def is_compatible(self, run: Run) -> bool:
        """Return whether a run shares a variable with the target, and has a point to offer."""
        is_valid = run.about.in_unit_box or run.about.has_inactive_values or bool(np.isfinite(run.best.x).all())
        return run.space.key in self._fitting and is_valid

    def __call__(self, run: Run, x: Array, *, clip: bool = True) -> Array:
        unit = self._normalize_points(run, x, clip=clip)
        return np.where(np.isnan(unit), self._fillers, unit) if self._needs_fillers(run) else unit

    def _normalize_points(self, run: Run, x: Array, *, clip: bool = True) -> Array:
        """Return points in the normalized space, with NaN for what the run does not know."""
        space = self.space
        if (self._align or run.about.align) == "box" and run.space.is_bounded and self._given.is_bounded:
            unit = x if run.about.in_unit_box else np.clip(run.space.to_unit(x), 0, 1)
            if not (space.options or run.space.options):
                return space.align_codes(unit, run.space)
        unit = space.to_unit(self._convert_points(run, x))
        return np.minimum(np.maximum(unit, 0), 1) if clip else unit

    def _convert_points(self, run: Run, x: Array) -> Array:
        return self._given.align_codes(run.space.from_unit(x) if run.about.in_unit_box else x, run.space)

    @cached_property
    def _fillers(self) -> Array:
        fillers = np.where(self.space.kinds == Kind.CHOICE, 0.0, 0.5)
        for run in filter(self.is_compatible, self._runs):
            best = self._normalize_points(run, run.best.x)[0]
            fillers = np.where(np.isnan(best), fillers, best)
        return fillers

    def _compute_extent(self) -> tuple[Array, Array]:
        runs = [run for run in self._runs if self.is_compatible(run)]
        ends = [self._convert_points(run, run[generation].x) for run in runs[-100:] for generation in (0, -1)]
        x = np.concatenate(
            [np.full((1, self._given.dim), np.nan), *ends, *(self._convert_points(r, r.best.x) for r in runs)]
        )
        low = np.nan_to_num(np.fmin.reduce(x))
        high = np.nan_to_num(np.fmax.reduce(x))
        margin = _MARGIN * np.where(high > low, high - low, np.maximum(np.abs(high), 1))
        return low - margin, high + margin
