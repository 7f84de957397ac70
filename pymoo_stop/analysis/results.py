"""A study's results in memory, from its directory, from a runs.csv, or from several of them."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from pymoo_stop.analysis import runs_csv
from pymoo_stop.analysis.baseline import METHODS_ATTRIBUTE, Baseline, attach_baseline, get_baseline, list_entries
from pymoo_stop.analysis.ecdf import attach_runtimes
from pymoo_stop.analysis.name_matching import DIMENSIONS, split_problems, unify_spellings
from pymoo_stop.analysis.overall import Ranking, compute_ranking, create_overall_table
from pymoo_stop.analysis.precision import attach_precision
from pymoo_stop.analysis.runs_csv import KEY
from pymoo_stop.analysis.sequence import attach_costs, summarize_sequence
from pymoo_stop.analysis.speed_up import BUDGET_ATTRIBUTE, attach_speed_ups
from pymoo_stop.analysis.summary import summarize
from pymoo_stop.catalog.names import find_instance
from pymoo_stop.study import store, sweeps
from pymoo_stop.study.plan import Settings
from pymoo_stop.study.problems import get_optimal_value
from pymoo_stop.study.signatures import Component, Signature
from pymoo_stop.utils.validation import InputError, normalize_name

ARRAYS = ["x", "curve", "front", "chosen"]
_MEASURES = ["evaluations", "best", "noise_free", *runs_csv.OPTIONAL_COLUMNS, "success", "error", "speed_up", "seconds"]


@dataclass
class Results:
    """`runs` has one row per run, with the columns in `ARRAYS` empty for runs from elsewhere."""

    runs: pd.DataFrame
    settings: Settings | None = None
    instances: dict[tuple[str, int], store.StoredInstance] = field(default_factory=dict)
    versions: list[dict[str, str]] = field(default_factory=list)
    signatures: dict[Component, list[Signature]] = field(default_factory=dict)
    dimensions: dict[str, str] = field(default_factory=dict)
    baseline: str | None = None
    """The name of the baseline that a user has chosen."""
    precision: float | None = None

    @classmethod
    def from_store(cls, stored: store.Store) -> Results:
        """Read a store."""
        rows = [
            outcome.key._asdict() | outcome._asdict() | dict(outcome.measures or {})
            for outcome in stored.read_outcomes()
        ]
        runs = pd.DataFrame(rows, columns=[*KEY, *_MEASURES, *ARRAYS])
        instances = stored.read_instances()
        signatures = stored.read_signatures()
        optimal_values = {
            key: _find_optimal_value(key, instance, signatures, stored.settings) for key, instance in instances.items()
        }
        runs["optimal_value"] = np.array(
            list(map(optimal_values.get, zip(runs["problem"], runs["instance"], strict=True))), float
        )
        if any(instance.task_index is not None for instance in instances.values()) and len(runs):
            runs = attach_costs(runs, instances, stored.settings.budget)
        runs = drop_empty_columns(runs, (*runs_csv.OPTIONAL_COLUMNS, "seconds"))
        if stored.settings.target is None:
            del runs["success"]
        else:
            runs["success"] = runs["best"] <= stored.settings.target
        dimensions = {problem: str(instance.dim) for (problem, _), instance in instances.items()}
        versions = stored.read_versions()
        return cls(runs, stored.settings, instances, versions, signatures, dimensions, *stored.read_report_options())

    @classmethod
    def from_path(cls, path: Path) -> Results:
        """Read a study's directory, a directory with a runs.csv, or such a file."""
        table = path / runs_csv.FILE if path.is_dir() else path
        if (path / store.FILE).is_file():
            with closing(store.Store(path)) as stored:
                return cls.from_store(stored).with_added_rows(table)
        if not table.is_file():
            raise InputError(f"{path} is not a study's directory, a directory with a {runs_csv.FILE}, or a CSV file")
        return cls._from_table(runs_csv.read_runs(table), table)

    @classmethod
    def from_frame(cls, runs: pd.DataFrame) -> Results:
        """Take runs from elsewhere."""
        arrays = {name: runs[name] if name in runs else [np.empty(0)] * len(runs) for name in ARRAYS}
        return cls(runs[[*KEY, *(name for name in _MEASURES if name in runs)]].assign(**arrays))

    @classmethod
    def _from_table(cls, runs: pd.DataFrame, table: Path, *known: pd.DataFrame) -> Results:
        extra_columns = [column for column in runs if column not in (*KEY, *_MEASURES) or column == "seconds"]
        try:
            runs = split_problems(unify_spellings(runs, *known), extra_columns)
        except InputError as error:
            raise InputError(f"{table}: {error}") from None
        results = cls.from_frame(runs.drop(columns=extra_columns))
        for column in [column for column in extra_columns if normalize_name(column) in DIMENSIONS]:
            sizes = runs[column].str.strip().str.removesuffix(".0")
            results.dimensions = dict(zip(runs["problem"][sizes.ne("")], sizes[sizes.ne("")], strict=True))
        return results

    def with_added_rows(self, table: Path) -> Results:
        """Add the runs that a user has appended to this study's runs.csv."""
        if not table.is_file():
            return self
        listed = runs_csv.read_runs(table)
        added = listed[runs_csv.match_rows(listed, self.runs) < 0]
        return join_results([self, self._from_table(added, table, self.runs)]) if len(added) else self

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each problem, algorithm and method."""
        return summarize(self.with_runtimes)

    @cached_property
    def sequence_summary(self) -> pd.DataFrame | None:
        """One row for each sequence and entry, if the study has sequences."""
        return summarize_sequence(self.runs) if {"task_index", "cost"} <= set(self.runs) else None

    @cached_property
    def against_baseline(self) -> pd.DataFrame:
        """The runs with the columns of their sweeps, and with speed-ups over the chosen baseline."""
        runs = attach_precision(_add_axis_columns(self.runs), self.precision)
        baseline = None if self.baseline is None else Baseline.from_name(self.baseline, list_entries(runs))
        if self.settings is None:  # Without curves, the speed-ups in a table cannot follow other options.
            is_outdated = baseline is not None or self.precision is not None
            return attach_baseline(runs.drop(columns=["speed_up"] * is_outdated, errors="ignore"), baseline)
        runs.attrs[BUDGET_ATTRIBUTE] = self.settings.budget
        computed = attach_speed_ups(runs, baseline)
        if "speed_up" in runs and baseline is None and runs["speed_up"].notna().any():  # Rows from a table.
            computed["speed_up"] = computed.get("speed_up", runs["speed_up"]).fillna(runs["speed_up"])
        return computed

    @cached_property
    def with_runtimes(self) -> pd.DataFrame:
        """`against_baseline` with the evaluations that each run needed for each target of the ECDF."""
        return attach_runtimes(self.against_baseline)

    @cached_property
    def by_algorithm(self) -> dict[str, Results]:
        """The results of each algorithm with several methods, if there are at least two such algorithms.

        Each also contains the algorithms with one method, which are controls, and the baseline.
        """
        runs = self.with_runtimes
        method_counts = runs.groupby("algorithm", sort=False)["method"].nunique()
        algorithms = list(method_counts.index[method_counts > 1])
        is_shared = ~runs["algorithm"].isin(algorithms)
        baseline = get_baseline(runs)
        if baseline is not None:
            is_shared |= runs["algorithm"].eq(baseline.algorithm) & runs["method"].eq(baseline.method)
        subsets = {}
        for algorithm in algorithms if len(algorithms) > 1 else ():
            is_selected = runs["algorithm"] == algorithm
            subset = pd.concat([runs[is_selected], runs[is_shared & ~is_selected]], ignore_index=True)
            subset.attrs[METHODS_ATTRIBUTE] = tuple(runs["method"].unique())
            name = self.baseline if baseline is None or (subset["method"] == baseline.method).any() else None
            subsets[algorithm] = replace(
                self, runs=subset.drop(columns=list(sweeps.AXES), errors="ignore"), baseline=name
            )
        return subsets

    @cached_property
    def ranking(self) -> Ranking | None:
        """The entries' mean ranks over all instances."""
        return compute_ranking(self.against_baseline)

    @cached_property
    def overall(self) -> pd.DataFrame:
        """One row for each algorithm and method."""
        return create_overall_table(self.summary, self.ranking)

    def to_frame(self, *, curves: bool = False, times: bool = False) -> pd.DataFrame:
        """Return the runs for a user, with `x`, `curve` and any `front`, or `seconds`, only if asked for."""
        omitted = ["chosen"] if self.runs["front"].map(len).any() else ["chosen", "front"]
        omitted = (omitted if curves else ARRAYS) + ["seconds"] * (not times)
        return self.against_baseline.drop(columns=omitted, errors="ignore").reset_index(drop=True)


def drop_empty_columns(runs: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return `runs` without those of the columns `names` that have no value."""
    return runs.drop(columns=[name for name in names if name in runs and runs[name].isna().all()])


def _find_optimal_value(
    key: tuple[str, int],
    instance: store.StoredInstance,
    signatures: dict[Component, list[Signature]],
    settings: Settings,
) -> float | None:
    """Return the stored optimal value. A study that stored none may have a built-in problem whose optimum is known."""
    problem, number = key
    is_built_in = all(signature.definition == "" for signature in signatures.get(Component("problem", problem), []))
    if instance.optimal_value is None and instance.objectives == 1 and is_built_in:
        with suppress(InputError):
            rebuilt = find_instance(problem, {}, {"seed": settings.seed + number, "layout": settings.layout, "k": 1})
            return None if rebuilt is None else get_optimal_value(rebuilt.target)
    return instance.optimal_value


def _add_axis_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """Add a column for each axis that the problems' names carry."""
    values = {name: sweeps.parse_axis_values(name) for name in runs["problem"].unique()}
    runs = runs.copy()
    for axis in [axis for axis in reversed(sweeps.AXES) if any(axis in item for item in values.values())]:
        column = runs["problem"].map({name: item.get(axis) for name, item in values.items()})
        runs.insert(
            len(KEY), axis, column if axis == "distribution" or column.notna().all() else column.astype("Int64")
        )
    return runs


def join_results(inputs: Sequence[Results]) -> Results:
    """Put several results into one comparison, unless one name stands for different things in them."""
    if len(inputs) == 1:
        return inputs[0]
    studies = [results for results in inputs if results.settings is not None]
    frames = [study.runs for study in studies]
    for results in inputs:
        if results.settings is None:
            frames.append(unify_spellings(results.runs, *frames))
    for first, second in combinations(inputs, 2):
        _check_compatibility(first, second)
    runs = pd.concat(frames, ignore_index=True)
    for row in runs[runs.duplicated(KEY)].itertuples():
        raise InputError(
            f"{row.algorithm} with {row.method} on {row.problem} is in two inputs. Rename its algorithm in one."
        )
    settings = studies[0].settings if studies else None
    for row in runs[runs["evaluations"] > (settings.budget if settings else np.inf)].itertuples():
        raise InputError(
            f"{row.algorithm} with {row.method} on {row.problem} took {row.evaluations:.0f} evaluations, more "
            f"than the study's budget of {settings and settings.budget}. Give its best value within that budget."
        )
    if settings and settings.target is not None:
        runs["success"] = runs["best"] <= settings.target
    elif "success" in runs and (settings or runs["success"].isna().any()):
        runs = runs.drop(columns="success")
    joined = Results(runs, settings)
    for results in inputs:
        joined.baseline = joined.baseline or results.baseline
        joined.precision = results.precision if joined.precision is None else joined.precision
        joined.instances |= results.instances
        joined.versions += results.versions
        joined.signatures |= results.signatures
        joined.dimensions |= results.dimensions
    return joined


def _check_compatibility(first: Results, second: Results) -> None:
    def raise_mismatch(kind: str, name: str, difference: str) -> None:
        raise InputError(
            f"The {kind} {name} is not the same in two inputs: {difference}. Report them apart, or rename one."
        )

    sizes = {name.casefold(): size for name, size in second.dimensions.items()}
    for problem, size in first.dimensions.items():
        if sizes.get(problem.casefold(), size) != size:
            raise_mismatch(
                "problem", problem, f"it has {size} variables in one and {sizes[problem.casefold()]} in the other"
            )
    if first.settings is None or second.settings is None:
        return
    if (first.settings.budget, first.settings.target) != (second.settings.budget, second.settings.target):
        raise InputError("These studies have different budgets or targets, so their runs cannot be compared")
    for key in first.instances.keys() & second.instances.keys():
        counts = [len(results.instances[key].similarities) for results in (first, second)]
        if not np.array_equal(first.instances[key].reference, second.instances[key].reference):  # type: ignore[arg-type]
            raise_mismatch("problem", key[0], "the reference point of its hypervolume differs")
        if first.instances[key].indicator != second.instances[key].indicator:
            raise_mismatch("problem", key[0], "its indicator differs")
        if counts[0] != counts[1]:
            raise_mismatch("problem", key[0], f"k is {counts[0]} in one and {counts[1]} in the other")
        is_generated = counts[0] or not any(
            item.is_user_defined for item in first.signatures[Component("problem", key[0])]
        )
        for name in ("seed", "layout") if is_generated else ():
            if getattr(first.settings, name) != getattr(second.settings, name):
                raise_mismatch("problem", key[0], f"its {name} differs")
    for component in first.signatures.keys() & second.signatures.keys():
        if not any(a.may_equal(b) for a in first.signatures[component] for b in second.signatures[component]):
            raise_mismatch(component.kind, component.name, "its code, data or version differs")
