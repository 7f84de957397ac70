"""The knowledge base: a collection of runs."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Protocol, cast, overload

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd

from pymoo_stop.core.box import Bounds
from pymoo_stop.core.variables import Description, Variables
from pymoo_stop.storage import listing
from pymoo_stop.storage.array_import import check_bounds, parse_arrays
from pymoo_stop.storage.directory import load_runs
from pymoo_stop.storage.metadata import Features, RunMetadata, check_features, create_id
from pymoo_stop.storage.pymoo_objects import parse_result
from pymoo_stop.storage.recording import Recording
from pymoo_stop.storage.run import Run
from pymoo_stop.storage.tables.options import ColumnNames, TableOptions, list_column_names, list_objectives
from pymoo_stop.storage.transaction import save_runs
from pymoo_stop.utils.files import PathLike, as_path
from pymoo_stop.utils.validation import InputError, create_choice_error
lazy from pymoo_stop.storage.tables.export import create_points_frame, create_runs_frame
lazy from pymoo_stop.storage.tables.importer import import_table

_LISTED_EDGE_COUNT = 10


class Result(Protocol):
    """The result of pymoo's `minimize`."""

    algorithm: object


class KnowledgeBase:
    """Earlier runs, oldest first. `kb[i]` and `kb[name]` are a `Run`, and a slice is a knowledge base.

    `del kb[i]` removes runs, and `a + b` merges. Changes, also to a run's name, time, features and notes, reach a
    directory with the next `save`.

    A deep copy of a knowledge base is the knowledge base itself, because pymoo copies algorithms with everything
    they hold. `KnowledgeBase(kb)` makes a separate one that shares the runs.

    Args:
        runs: Runs of other knowledge bases.

    Examples:
        >>> kb = KnowledgeBase()
        >>> _ = kb.add([[1, 2], [3, 4]], [6, 5], bounds=(0, 10), name="monday")
        >>> len(kb), kb[0].name
        (1, 'monday')
    """

    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self._entries: list[Run | Recording] = list(runs)
        self.cache: dict[Hashable, object] = {}
        self._deletions: dict[str, set[Path]] = {}
        """For the ID of each deleted run, the directories to which the deletion has been saved."""
        self._added_ids: set[str] = set()
        """The runs that were added since the last save. They are saved even if they were once deleted."""
        if not all(isinstance(run, Run) for run in self._entries):
            raise InputError("KnowledgeBase takes runs; open a saved one with KnowledgeBase.load(path)")

    @property
    def dim(self) -> int | None:
        """The latest run's number of variables, or None while there is no run."""
        return self._entries[-1].about.space.dim if self._entries else None

    def add(
        self,
        x: ArrayLike | Result,
        f: ArrayLike | None = None,
        *,
        bounds: Bounds | None = None,
        variables: Variables | None = None,
        g: ArrayLike | None = None,
        violation: ArrayLike | None = None,
        evaluations: ArrayLike | None = None,
        name: str = "",
        features: Features | None = None,
        notes: str = "",
    ) -> Run:
        """Add a run from its points.

        Args:
            x: Points (n, dim), or populations (generations, size, dim), which may differ in size. Any order is fine.
                Or the result of pymoo's `minimize`, which needs no `f` and no `bounds`.
            f: Their values, with a last axis for multiple objectives. They are minimized, and NaN counts as worst.
                Without values the points are *known points*, and the next run tries them all.
            bounds: (lower, upper) of the run's problem; by default (0, 1).
            variables: Names, by which runs are matched, or a dict of names and kinds. It requires points (n, dim).
            g: Their constraint values, feasible at or below 0, with a last axis if there are several.
            violation: One such number per point, in place of `g`.
            evaluations: The cumulative evaluation count after each generation. By default each point costs one.
            name: The name of the run in logs.
            features: A description of its task, such as {"load": 3.1}.
            notes: Free text.

        Returns:
            The run.
        """
        if g is not None and violation is not None:
            raise InputError("Give either g or violation, not both")
        if hasattr(x, "algorithm"):
            space, history = parse_result(x, variables)
        else:
            space, history = parse_arrays(
                cast(ArrayLike, x), f, violation if g is None else g, evaluations, bounds, variables
            )
        check_bounds(history.points.x, space)
        has_values = not np.isnan(history.points.f).all()
        about = RunMetadata(
            space, name=str(name), features=check_features(features), notes=str(notes), has_values=has_values
        )
        run = Run(about, history)
        self.append(run)
        return run

    def add_table(
        self,
        table: pd.DataFrame | PathLike,
        *,
        objectives: Mapping[str, str] | None = None,
        constraints: ColumnNames = (),
        variables: ColumnNames | Mapping[str, Description] = (),
        features: ColumnNames = (),
        ignore: ColumnNames = (),
        run: str | None = None,
        name: str = "",
        sheet: str | int | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        thousands: str | None = None,
        encoding: str | None = None,
        quiet: bool = False,
        **directions: ColumnNames,
    ) -> list[Run]:
        """Add runs from a table with one evaluated point per row, and print one line on what was read.

        Args:
            table: A DataFrame, or a CSV, text or `.xlsx` file. The tables of Optuna, scikit-learn, Dakota, Xopt and
                `to_frame(points=True)` are recognized.
            **directions: `minimize=` and `maximize=`, each a column name or a list. The objectives have the order in
                which they are given. Maximized ones are stored negated.
            objectives: For any other order, a dict such as {"cost": "minimize", "yield": "maximize"}.
            constraints: Comparisons such as "stress <= 250", "margin >= 0" or "sum == 1". A name alone means <= 0.
            variables: Their names, or a dict of names and kinds as in `add`. By default, the columns without another
                role, except counters, timestamps and the like. An empty cell is an inactive variable.
            features: The columns that describe a run's task.
            ignore: Columns that are not variables.
            run: The column that separates and names the runs.
            name: The name of the only run, if there is no such column.
            sheet: The name or the index of a workbook's sheet, if several have the objectives.
            separator: One character, or " " for any whitespace. By default, the one in the header.
            decimal: "." or ",", if the numbers do not show it.
            thousands: The thousands separator, if the numbers do not show it.
            encoding: The encoding of a text file; by default UTF-8.
            quiet: Whether to omit the printed line.

        Returns:
            The runs.

        Examples:
            >>> import pandas as pd
            >>> table = pd.DataFrame({"trial": [1, 2], "width": [1.5, 2.0], "cost": [7, 5]})
            >>> runs = KnowledgeBase().add_table(table, minimize="cost")
            Imported 2 of 2 rows as 1 run; variables: width (real); objectives: cost (minimize); ignored: trial
        """
        if not isinstance(variables, Mapping):
            variables = dict.fromkeys(list_column_names("variables", variables))
        options = TableOptions(
            objectives=list_objectives(objectives, directions),
            constraints=list_column_names("constraints", constraints),
            variables={str(column): description for column, description in variables.items()},
            features=list_column_names("features", features),
            ignore=list_column_names("ignore", ignore),
            run=None if run is None else str(run),
            name=str(name),
            sheet=sheet,
            separator=separator,
            decimal=decimal,
            thousands=thousands,
            encoding=encoding,
        )
        runs, report = import_table(table, options)
        self.extend(runs)
        if not quiet:
            print(report)
        return runs

    def extend(self, runs: Iterable[Run]) -> None:
        """Add the runs of another knowledge base that this one lacks.

        Args:
            runs: Another knowledge base, or some of its runs.

        Examples:
            >>> kb = KnowledgeBase()
            >>> _ = kb.add([[0.2], [0.7]], [9, 4], name="monday", features={"load": 3})
            >>> kb.extend(kb)
            >>> len(kb)
            1
        """
        ids = {entry.about.id for entry in self._entries}
        new_runs = list({run.id: run for run in KnowledgeBase(runs) if run.id not in ids}.values())
        self._entries += new_runs
        self._mark_added(run.id for run in new_runs)

    def filter(self, keep: Callable[[Run], object] | None = None, /, **features: float | str) -> KnowledgeBase:
        """Select runs.

        Args:
            keep: A predicate of a run.
            **features: The values that its features must have.

        Returns:
            A knowledge base of the runs that pass.

        Examples:
            >>> kb = KnowledgeBase()
            >>> _ = kb.add([[0.2], [0.7]], [9, 4], name="monday", features={"load": 3})
            >>> len(kb.filter(load=3)), len(kb.filter(lambda run: run.spent > 2))
            (1, 0)
        """
        matching = (run for run in self if run.features.items() >= features.items())
        return KnowledgeBase(run for run in matching if keep is None or keep(run))

    def to_frame(self, *, points: bool = False) -> pd.DataFrame:
        """Return the runs as a pandas DataFrame.

        Args:
            points: Whether to return a row for each evaluated point instead.

        Returns:
            A row for each run, with its features and its best point.

        Examples:
            >>> kb = KnowledgeBase()
            >>> _ = kb.add([[0.2], [0.7]], [9, 4], name="monday", features={"load": 3})
            >>> len(kb.to_frame()), len(kb.to_frame(points=True))
            (1, 2)
        """

        return (create_points_frame if points else create_runs_frame)(list(self))

    def append(self, run: Run | Recording) -> None:
        """Add one run.

        Args:
            run: A run of another knowledge base, or one that is being recorded.

        Examples:
            >>> kb = KnowledgeBase()
            >>> _ = kb.add([[0.2], [0.7]], [9, 4], name="monday", features={"load": 3})
            >>> KnowledgeBase().append(kb[0])
        """
        for index, entry in enumerate(self._entries if isinstance(run, Recording) else ()):
            if entry.about.id == run.about.id:  # It is resumed from a checkpoint.
                if len(entry.points.x) <= len(run.points.x):
                    self._entries[index] = run
                    return
                run.about.id = create_id()
        self._entries.append(run)
        self._mark_added([run.about.id])

    def _mark_added(self, run_ids: Iterable[str]) -> None:
        for run_id in run_ids:
            self._deletions.pop(run_id, None)
            self._added_ids.add(run_id)

    def save(self, path: PathLike) -> None:
        """Write the new runs, the edits and the deletions to the directory `path`. Other runs in it are kept.

        Args:
            path: A directory, which is created if necessary.

        Raises:
            InputError: Another writer has edited the same field of a run. All other changes have been saved.

        Examples:
            >>> kb = KnowledgeBase()
            >>> _ = kb.add([[0.2], [0.7]], [9, 4], name="monday", features={"load": 3})
            >>> kb.save("week")
        """
        directory = as_path(path).resolve()
        deleted_ids = {run_id for run_id, directories in self._deletions.items() if directory not in directories}
        save_runs(directory, list(self), deleted_ids, self._added_ids)
        for run_id in deleted_ids:
            self._deletions[run_id].add(directory)
        self._added_ids = set()

    @classmethod
    def load(cls, path: PathLike, *, missing_ok: bool = False) -> KnowledgeBase:
        """Read a directory. Later changes to its files do not affect the result.

        Args:
            path: A directory of runs. An empty one is an empty knowledge base.
            missing_ok: Whether a missing directory counts as empty.

        Returns:
            Its runs, oldest first.

        Examples:
            >>> len(KnowledgeBase.load("nowhere", missing_ok=True))
            0
        """
        return cls(() if missing_ok and not as_path(path).exists() else load_runs(as_path(path)))

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, key: int | str) -> Run: ...

    @overload
    def __getitem__(self, key: slice) -> KnowledgeBase: ...

    def __getitem__(self, key: int | str | slice) -> Run | KnowledgeBase:
        if isinstance(key, slice):
            return KnowledgeBase(map(_as_run, self._entries[key]))
        return _as_run(self._entries[self._find_index(key)])

    def __delitem__(self, key: int | str | slice) -> None:
        index = key if isinstance(key, slice) else self._find_index(key)
        removed = self._entries[index] if isinstance(index, slice) else [self._entries[index]]
        del self._entries[index]
        ids = {entry.about.id for entry in removed} - {entry.about.id for entry in self._entries}
        self._deletions |= {run_id: set() for run_id in ids}
        self._added_ids -= ids

    def _find_index(self, key: int | str) -> int:
        if not isinstance(key, str):
            return key
        names = [run.name for run in self]
        indices = [index for index, name in enumerate(names) if name == key]
        if not indices:
            raise KeyError(str(create_choice_error("run", key, names[-100:])))
        if len(indices) > 1:
            raise KeyError(f"{len(indices)} runs are called {key!r}. Use one of the indices {indices!s:.80}.")
        return indices[0]

    def __contains__(self, key: object) -> bool:
        return any(key.id == run.id if isinstance(key, Run) else key == run.name for run in self)

    def __add__(self, other: KnowledgeBase) -> KnowledgeBase:
        merged = KnowledgeBase(self)
        merged.extend(other)
        return merged

    def __iter__(self) -> Iterator[Run]:
        return map(_as_run, list(self._entries))

    def __deepcopy__(self, memo: dict[int, object]) -> KnowledgeBase:
        return self

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "cache": {}}

    def __repr__(self) -> str:
        heading = f"KnowledgeBase(runs={len(self)}, dim={self.dim})"
        return f"{heading}\n{listing.format_text(list(self), _LISTED_EDGE_COUNT)}" if self._entries else heading

    def _repr_html_(self) -> str:
        return listing.format_html(list(self), _LISTED_EDGE_COUNT)


def _as_run(entry: Run | Recording) -> Run:
    return entry if isinstance(entry, Run) else entry.to_run()


def as_knowledge_base(value: object) -> KnowledgeBase:
    """Return `value` if it is a knowledge base, or load it if it is a path."""
    if isinstance(value, str | os.PathLike):
        return KnowledgeBase.load(value)
    if not isinstance(value, KnowledgeBase):
        raise InputError(f"knowledge_base must be a KnowledgeBase or a directory; got {type(value).__name__}")
    return value
