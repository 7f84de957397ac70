"""A study on disk: one SQLite file, to which each finished batch is committed."""

import json
import sqlite3
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pymoo_stop.study.execution import PERIODS, Outcome
from pymoo_stop.study.plan import Key, Settings
from pymoo_stop.study.signatures import Component, Signature
from pymoo_stop.utils.arrays import Array
from pymoo_stop.utils.files import check_version
from pymoo_stop.utils.validation import InputError

FILE = "study.sqlite"
_MIGRATIONS = (  # Step n makes version n out of the one before. A new file takes them all.
    """CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT);
    CREATE TABLE parts (kind TEXT, name TEXT, fingerprint TEXT, PRIMARY KEY (kind, name, fingerprint));
    CREATE TABLE instances (
        problem TEXT, instance INTEGER, dim INTEGER, similarities BLOB, PRIMARY KEY (problem, instance));
    CREATE TABLE runs (
        problem TEXT, instance INTEGER, algorithm TEXT, method TEXT, run INTEGER, evaluations INTEGER, best REAL,
        noise_free REAL, error TEXT, x BLOB, curve BLOB, chosen BLOB,
        PRIMARY KEY (problem, instance, algorithm, method, run))""",
    # Version 1 gave user-defined components a digest of 64 characters, which can no longer be computed.
    """CREATE TABLE signatures (kind TEXT, name TEXT, definition TEXT, state TEXT, machine TEXT);
    INSERT INTO signatures (kind, name, definition)
        SELECT kind, name, CASE WHEN length(fingerprint) != 64 THEN fingerprint END FROM parts ORDER BY rowid;
    DROP TABLE parts;
    ALTER TABLE instances ADD witnesses BLOB DEFAULT x'';
    ALTER TABLE instances ADD details TEXT DEFAULT '{}';
    ALTER TABLE runs ADD measures TEXT DEFAULT '{}';
    ALTER TABLE runs ADD front BLOB DEFAULT x''""",
)
VERSION = len(_MIGRATIONS)
_RUN_COLUMNS = (*Key._fields, "evaluations", "best", "noise_free", "error", "x", "curve", "chosen", "measures", "front")
_DISK_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")


class StoredInstance(NamedTuple):
    """The stored properties of an instance. Each row of `reference_evaluations` is a point followed by its value.

    With several `objectives`, `indicator` identifies the score. A hypervolume has a `reference` point, and IGD a sample
    of the known `front`. `optimal_value` is the lowest possible score, if it is known. A task of a sequence has a
    `task_index`, and its `reuse_value` is its objective at the best point of the previous task.
    """

    dim: int
    similarities: Array
    reference_evaluations: Array
    objectives: int = 1
    reference: Array | None = None
    front: Array | None = None
    indicator: str = ""
    optimal_value: float | None = None
    task_index: int | None = None
    reuse_value: float | None = None

    def encode_details(self) -> str:
        """Return the fields that have no column of their own, as JSON."""
        arrays = {"reference": self.reference, "front": self.front}
        lists = {name: array.tolist() for name, array in arrays.items() if array is not None}
        task = {} if self.task_index is None else {"task_index": self.task_index, "reuse_value": self.reuse_value}
        details = {"objectives": self.objectives, "indicator": self.indicator, "optimal_value": self.optimal_value}
        return json.dumps(details | lists | task)


def get_components(key: Key) -> tuple[Component, Component, Component]:
    """Return a run's problem, algorithm and method."""
    return Component("problem", key.problem), Component("algorithm", key.algorithm), Component("method", key.method)


class Store:
    """The runs in `directory`, or in memory if that is None.

    With `settings` the store is opened for writing, and made if it is missing. Without, the file stays as it is.
    """

    def __init__(self, directory: Path | None, settings: Settings | None = None) -> None:
        self.path = Path(":memory:") if directory is None else directory / FILE
        self._registered: dict[Component, Signature] = {}
        with self._translate_errors():
            self._db = sqlite3.connect(self.path if settings else ":memory:", timeout=60, isolation_level=None)
            self._db.row_factory = sqlite3.Row
        try:
            if settings is None:
                with self._translate_errors(), closing(sqlite3.connect(self.path, timeout=60)) as file:
                    file.backup(self._db)
            with self._open_transaction(write=True):
                self.settings = self._open_database(settings)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the file."""
        self._db.close()

    def _open_database(self, requested: Settings | None) -> Settings:
        is_new = requested is not None and not self._db.execute("SELECT 1 FROM sqlite_master").fetchone()
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if not is_new:
            check_version(self.path, version, VERSION)
        for step in _MIGRATIONS[version:]:
            for statement in (*step.split(";"), f"PRAGMA user_version = {VERSION}"):
                self._db.execute(statement)
        if is_new and requested is not None:
            self._set_note("settings", asdict(requested))
        stored = Settings(**self._get_note("settings", {})).normalize_values()
        pairs = {name: (getattr(stored, name), value) for name, value in asdict(requested or stored).items()}
        changed = [f"{name} = {old}, not {new}" for name, (old, new) in pairs.items() if old != new]
        if changed:
            raise InputError(
                f"{self.path.parent} holds a study with {'; '.join(changed).replace('None', 'the default')}. "
                "It is unchanged; choose another directory."
            )
        return stored

    def read_signatures(self) -> dict[Component, list[Signature]]:
        """Return all signatures of each component, in the order of the components' first registration."""
        with self._open_transaction():
            return self._query_signatures()

    def _query_signatures(self) -> dict[Component, list[Signature]]:
        result: dict[Component, list[Signature]] = {}
        for row in self._db.execute("SELECT * FROM signatures ORDER BY rowid"):
            signature = Signature(*(row[name] if row[name] is None else str(row[name]) for name in Signature._fields))
            result.setdefault(Component(row["kind"], row["name"]), []).append(signature)
        return result

    def register_signatures(self, signatures: Mapping[Component, Signature], checked: Container[Component]) -> None:
        """Store `signatures`. A component that is not in `checked` replaces a namesake without finished runs."""
        with self._open_transaction(write=True):
            known = self._query_signatures()
            for component, signature in signatures.items():
                if signature in known.get(component, []):
                    continue
                if component not in checked and not any(map(signature.may_equal, known.get(component, []))):
                    query = f"SELECT 1 FROM runs WHERE {component.kind} = ? AND error = ''"
                    if self._db.execute(query, [component.name]).fetchone():
                        raise self._create_conflict_error(component)
                    self._db.execute("DELETE FROM signatures WHERE kind = ? AND name = ?", component)
                self._db.execute("INSERT INTO signatures VALUES (?, ?, ?, ?, ?)", (*component, *signature))
            self._registered = dict(signatures)

    def extend_signatures(self, signatures: Mapping[Component, Signature]) -> None:
        """Add `signatures` of the registered components, except those that another study has replaced."""
        known = self.read_signatures()
        retained = {
            component: signature
            for component, signature in signatures.items()
            if self._registered[component] in known[component]
        }
        self.register_signatures(retained, retained)

    def _create_conflict_error(self, component: Component) -> InputError:
        return InputError(
            f"Another study is writing another {component.kind} named {component.name} into {self.path.parent}"
        )

    def write_instances(self, instances: Mapping[tuple[str, int], StoredInstance], versions: dict[str, str]) -> None:
        """Store `instances`, without their reference evaluations, and the library `versions` in use."""
        with self._open_transaction(write=True):
            self._db.executemany(
                "INSERT INTO instances (problem, instance, dim, similarities, details) VALUES (?, ?, ?, ?, ?) "
                "ON CONFLICT (problem, instance) DO UPDATE SET dim = excluded.dim, "
                "similarities = excluded.similarities, details = excluded.details",
                [
                    (*key, instance.dim, _encode_array(instance.similarities), instance.encode_details())
                    for key, instance in instances.items()
                ],
            )
            known = self._get_note("versions", [])
            if versions not in known:
                self._set_note("versions", [*known, versions])

    def write_reuse_values(self, values: Mapping[tuple[str, int], float]) -> None:
        """Store the reuse value of each (problem, instance) in `values`."""
        instances = self.read_instances()
        with self._open_transaction(write=True):
            self._db.executemany(
                "UPDATE instances SET details = ? WHERE problem = ? AND instance = ?",
                [(instances[key]._replace(reuse_value=value).encode_details(), *key) for key, value in values.items()],
            )

    def add_outcomes(self, outcomes: Sequence[Outcome]) -> None:
        """Commit finished runs of one algorithm and method on one instance, or on the tasks of one sequence."""
        firsts = list({outcome.key.problem: outcome for outcome in reversed(outcomes)}.values())
        with self._open_transaction(write=True):
            for component in {component for first in firsts for component in get_components(first.key)}:
                query = "SELECT 1 FROM signatures WHERE kind = ? AND name = ? AND definition = ? AND state = ?"
                registered = self._registered[component]
                if not self._db.execute(query, (*component, registered.definition, registered.state)).fetchone():
                    raise self._create_conflict_error(component)
            self._db.executemany(
                f"INSERT OR REPLACE INTO runs ({', '.join(_RUN_COLUMNS)}) VALUES (:{', :'.join(_RUN_COLUMNS)})",
                map(_encode_outcome, outcomes),
            )
            self._db.executemany(
                "UPDATE instances SET witnesses = ? WHERE problem = ? AND instance = ? AND length(witnesses) = 0",
                [
                    (_encode_array(first.reference_evaluations), first.key.problem, first.key.instance)
                    for first in firsts
                ],
            )

    def read_finished_keys(self) -> set[Key]:
        """Return the runs that have a result. Failed ones have none, so they are tried again."""
        return {outcome.key for outcome in self.read_outcomes() if not outcome.error}

    def read_outcomes(self) -> list[Outcome]:
        """Return all runs, with problems, algorithms and methods in the order of their registration."""
        widths = {problem: instance.objectives for (problem, _), instance in self.read_instances().items()}
        with self._open_transaction():
            order = {component: number for number, component in enumerate(self._query_signatures())}

            def get_sort_key(outcome: Outcome) -> tuple[int, ...]:
                problem, algorithm, method = get_components(outcome.key)
                return order[problem], outcome.key.instance, order[algorithm], order[method], outcome.key.run

            rows = self._db.execute("SELECT * FROM runs")
            return sorted((_decode_outcome(row, widths.get(row["problem"], 1)) for row in rows), key=get_sort_key)

    def read_instances(self) -> dict[tuple[str, int], StoredInstance]:
        """Return the properties of each (problem, instance)."""
        with self._open_transaction():
            rows = self._db.execute("SELECT * FROM instances")
            return {(row["problem"], row["instance"]): _decode_instance(row) for row in rows}

    def read_versions(self) -> list[dict[str, str]]:
        """Return each set of versions that has computed runs."""
        with self._open_transaction():
            return [dict(versions) for versions in self._get_note("versions", [])]

    def read_report_options(self) -> tuple[str | None, float | None]:
        """Return the baseline and the precision that the latest call chose. None stands for the default."""
        with self._open_transaction():
            baseline = self._get_note("baseline", None)
            precision = self._get_note("precision", None)
            return None if baseline is None else str(baseline), None if precision is None else float(precision)

    def write_report_options(self, baseline: str | None, precision: float | None) -> None:
        """Store the `baseline` and the `precision` of the report."""
        with self._open_transaction(write=True):
            self._set_note("baseline", baseline)
            self._set_note("precision", precision)

    def _get_note(self, name: str, default: object) -> Any:
        row = self._db.execute("SELECT json FROM notes WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    def _set_note(self, name: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO notes (name, json) VALUES (?, ?)", (name, json.dumps(value)))

    @contextmanager
    def _open_transaction(self, *, write: bool = False) -> Iterator[None]:
        with self._translate_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (sqlite3.Error, ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
            if (getattr(error, "sqlite_errorname", None) or "").startswith(_DISK_ERRORS):
                raise OSError(
                    f"{self.path} cannot be written ({error}). The finished runs are safe, and the same "
                    "command continues."
                ) from None
            raise InputError(f"{self.path} is damaged ({type(error).__name__}: {error!s:.200})") from None


def _encode_array(array: Array) -> bytes:
    return np.asarray(array, "<f8").tobytes()


def _decode_array(blob: bytes) -> Array:
    return np.frombuffer(blob, "<f8")


def _decode_instance(row: sqlite3.Row) -> StoredInstance:
    dim = int(row["dim"])
    details = dict(json.loads(row["details"]))
    objectives = int(details.get("objectives", 1))
    reference, front = (
        np.array(details[name], float).reshape(shape) if name in details else None
        for name, shape in (("reference", (objectives,)), ("front", (-1, objectives)))
    )
    # Studies without these two keys had only the hypervolume and IGD.
    indicator = details.get("indicator", "hypervolume" if reference is not None else "" if front is None else "igd")
    optimal_value = details.get("optimal_value", None if front is None else 0.0)
    return StoredInstance(
        dim,
        _decode_array(row["similarities"]),
        _decode_array(row["witnesses"]).reshape(-1, dim + 1),
        objectives,
        reference,
        front,
        str(indicator),
        None if optimal_value is None else float(optimal_value),
        None if details.get("task_index") is None else int(details["task_index"]),
        None if details.get("reuse_value") is None else float(details["reuse_value"]),
    )


def _encode_outcome(outcome: Outcome) -> dict[str, object]:
    arrays = {name: _encode_array(getattr(outcome, name)) for name in ("x", "curve", "chosen", "front")}
    return outcome.key._asdict() | outcome._asdict() | arrays | {"measures": json.dumps(outcome.measures or {})}


def _decode_outcome(row: sqlite3.Row, objectives: int) -> Outcome:
    key = Key(*(row[name] for name in Key._fields))
    evaluations = row["evaluations"]
    error = row["error"]
    if list(map(type, (*key, evaluations, error))) != [str, int, str, str, int, int, str]:
        raise ValueError("a run has a field of the wrong type")
    best, noise_free = (np.nan if row[name] is None else float(row[name]) for name in ("best", "noise_free"))
    curve = _decode_array(row["curve"]).reshape(-1, 2)
    chosen = _decode_array(row["chosen"])
    is_consistent = len(curve) and curve[-1, 1] == best and (np.diff(curve[:, 0], prepend=0) > 0).all()
    if len(chosen) not in (0, PERIODS) or not (error or (is_consistent and curve[-1, 0] <= evaluations)):
        raise ValueError("a run's curve does not match its result")
    measures = {str(name): float(value) for name, value in dict(json.loads(row["measures"])).items()}
    front = _decode_array(row["front"]).reshape(-1, objectives)
    return Outcome(key, evaluations, best, noise_free, error, _decode_array(row["x"]), curve, chosen, measures, front)
