"""Continuing an interrupted `SurrogateSearch` from the evaluations in its directory."""

from functools import partial
from itertools import batched, groupby
from pathlib import Path

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.evaluator import Evaluator
from pymoo.core.individual import Individual
from pymoo.core.population import Population

from pymoo_stop.adapters.pymoo.budget import get_evaluation_limit
from pymoo_stop.adapters.pymoo.evaluation import evaluate_members
from pymoo_stop.adapters.pymoo.hook import get_hook
from pymoo_stop.adapters.pymoo.surrogate_adapter import SurrogateAdapter
from pymoo_stop.core.evaluation_log import NO_ID
from pymoo_stop.core.evaluation_table import Origin
from pymoo_stop.core.space import Space
from pymoo_stop.core.verification import verify_values
from pymoo_stop.storage.directory import load_runs
from pymoo_stop.storage.metadata import Features
from pymoo_stop.storage.pymoo_objects import IndividualCodec
from pymoo_stop.storage.recorder import RunRecorder
from pymoo_stop.storage.recording import restore_log
from pymoo_stop.storage.run import Run
from pymoo_stop.storage.run_storage import RunStorage
from pymoo_stop.storage.transaction import open_transaction
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.validation import InputError

_MAX_INSPECTED_JOURNALS = 20
_START_NEW_RUN = "Omit resume=True to start a new run, which uses it as a source."


def describe_interrupted_run(directory: Path, name: str, space: Space) -> str:
    """Explain how to resume an interrupted run in `space`, if it is the latest in `directory` or has this `name`."""
    with open_transaction(directory) as transaction:
        for run_id in reversed(transaction.list_journal_ids()[-_MAX_INSPECTED_JOURNALS:]):
            try:
                stored = transaction.find_run(run_id)
            except OSError:  # Loading the sources reports the file.
                continue
            if stored is None or stored.run.about.finished or stored.run.space.key != space.key:
                continue
            run = stored.run
            if (run.name == name or transaction.is_latest(stored)) and not transaction.is_active(stored):
                return (
                    f"Run {run.name!r} was interrupted after {run.spent:,} evaluations; to continue it, pass "
                    f"name={run.name!r}, resume=True."
                )
    return ""


class Resumption:
    """An interrupted `run` that `algorithm`, whose individuals `codec` reads, continues. `recorder` appends to it."""

    def __init__(self, algorithm: Algorithm, codec: IndividualCodec, run: Run, recorder: RunRecorder) -> None:
        self.run = run
        self.recorder = recorder
        self._algorithm = algorithm
        self._codec = codec
        self._check_points: list[Individual] = []

    @classmethod
    def open(
        cls, storage: RunStorage, name: str, algorithm: Algorithm, codec: IndividualCodec, features: Features
    ) -> Resumption | None:
        """Take over the latest unfinished run `name` in `storage`, and verify it. Return None if there is none."""
        directory = storage.directory
        runs = load_runs(directory) if directory is not None and directory.exists() else []
        runs = [run for run in runs if run.name == name and not run.about.finished]
        if directory is None or not runs:
            return None
        log = restore_log(runs[-1])
        recorder = RunRecorder(runs[-1].about.copy(), log, storage)
        with open_transaction(directory) as transaction:
            stored = transaction.find_run(runs[-1].id)
            if stored is None or stored.run.about.finished or recorder.journal is None:
                return None
            if transaction.is_active(stored) or len(stored.run.points.x) != len(log):
                raise InputError(f"Run {name!r} in {directory} cannot be resumed, because its process is alive")
            _check_compatibility(stored.run, algorithm, codec.space, features)
            recorder.journal.create_journal(transaction, recorder.recording)
        resumption = cls(algorithm, codec, stored.run, recorder)
        try:
            resumption._verify_values()
        except BaseException:
            recorder.interrupt_run()
            raise
        return resumption

    @property
    def description(self) -> str:
        """One sentence for the user."""
        return (
            f"Continuing run {self.run.name!r} after {self.run.spent:,} evaluations; "
            f"{len(self._check_points)} more evaluations confirmed its values."
        )

    def restore_search(self, adapter: SurrogateAdapter) -> list[Individual]:
        """Replay the stored evaluations in `adapter`, and return them as individuals, without the checks.

        The search proposes each batch again, which advances its state, and is told the stored batch instead.
        """
        stored = self.recorder.recording.log
        loop = adapter.loop
        recorders, loop.recorders = loop.recorders, []
        is_check = np.array(stored.origins) == Origin.RESUME_CHECK
        given_count = len(stored) - stored.evaluation_count  # The first points came with their values.
        if given_count > 0:
            loop.tell(stored.points.select_rows(slice(given_count)), None, 0)
        for checks, group in groupby(range(len(loop.log), len(stored)), is_check.__getitem__):
            for rows in map(list, batched(group, self._algorithm.n_offsprings, strict=False)):
                if checks:
                    loop.log.add(stored.points.select_rows(rows), origin=Origin.RESUME_CHECK)
                    continue
                ids = adapter.request_ids(len(rows))
                loop.tell(stored.points.select_rows(rows), ids + [NO_ID] * (len(rows) - len(ids)))
                loop.end_generation(size=max(map(len, stored.generations)))
        loop.recorders = recorders
        self.recorder.replace_log(loop.log)
        table = self.recorder.recording.get_table()
        members = []
        for row in np.flatnonzero(~is_check).tolist():
            member = Individual(X=self._codec.decode(table.x[row]))
            member.F, member.G, member.H = table.f[row].copy(), table.g[row].copy(), table.h[row].copy()
            member.evaluated.update("FGH")
            if table.residuals.size:
                member.set("residuals", table.residuals[row].copy())
            members.append(member)
        return members

    def _verify_values(self) -> None:
        """Evaluate a few stored points again, and record that. Raise if a value differs by more than the noise."""
        remaining_count = get_evaluation_limit(self._algorithm) - self.run.spent
        rows = [row for count, row in enumerate(_select_check_rows(self.run)) if count < remaining_count]
        stored = self.run.points.values.select_rows(rows).outputs
        mismatch, _ = verify_values(
            stored, lambda: self._evaluate_rows(rows), can_replicate=remaining_count >= 2 * len(rows)
        )
        if mismatch is not None:
            row, stored_value, current_value = mismatch
            raise InputError(
                f"Run {self.run.name!r} cannot be resumed, because the problem has changed: evaluation "
                f"{rows[row] + 1} gave {stored_value:.9g}, and now gives {current_value:.9g}. {_START_NEW_RUN}"
            )
        self.recorder.recording.log.add(self._codec.read_points(self._check_points), origin=Origin.RESUME_CHECK)
        self.recorder.update()

    def _evaluate_rows(self, rows: list[int]) -> Array:
        """Return the current objectives and constraints of the stored points at `rows`."""
        problem = self._algorithm.problem
        members = Population.create(*(Individual(X=self._codec.decode(self.run.points.x[row])) for row in rows))
        evaluate = partial(Evaluator().eval, problem, algorithm=self._algorithm)
        evaluate_members(
            evaluate,
            problem,
            members,
            self._check_points.extend,
            get_hook(self._algorithm).error_policy,
            is_saving=False,
        )
        return self._codec.read_values(members).outputs


def _check_compatibility(run: Run, algorithm: Algorithm, space: Space, features: Features) -> None:
    """Raise unless `run` has the variables, the outputs and the `features` of this call, and some budget left."""
    problem = algorithm.problem
    counts = tuple(array.shape[1] for array in (run.table.f, run.table.g, run.table.h))
    expected_counts = problem.n_obj, problem.n_ieq_constr, problem.n_eq_constr
    prefix = f"Run {run.name!r} cannot be resumed, because it"
    if run.space.key != space.key:
        raise InputError(f"{prefix} has other variables or bounds. {_START_NEW_RUN}")
    if counts != expected_counts:
        raise InputError(
            f"{prefix} has (objectives, inequalities, equalities) = {counts}, not {expected_counts}. {_START_NEW_RUN}"
        )
    if not features.items() <= run.features.items():
        raise InputError(f"{prefix} has features={run.features!r:.200}; got {features!r:.200}. {_START_NEW_RUN}")
    if run.spent >= get_evaluation_limit(algorithm):
        raise InputError(f"{prefix} has already spent {run.spent:,} evaluations. Raise the budget above that.")


def _select_check_rows(run: Run) -> list[int]:
    """Return the distinct rows of the best, the worst, a failed and the most distant point of `run`.

    The best point is the result. A corrected fault of the objective shows at the worst or at a failed point.
    """
    values = run.points.values
    order = values.order()
    successful = order[~values.failed[order]].tolist()
    rows = successful[:1] + successful[-1:] + np.flatnonzero(values.failed)[:1].tolist()
    unit = run.space.to_unit(run.points.x)
    distances = np.linalg.norm(unit[:, None] - unit[rows], axis=2).min(axis=1)
    return list(dict.fromkeys([*rows, int(distances.argmax())]))
