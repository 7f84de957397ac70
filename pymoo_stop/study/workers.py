"""Execution of jobs on the cores of this machine."""

import tempfile
from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import cast

from pymoo_stop.study.execution import Outcome, execute_job, release_instance
from pymoo_stop.study.plan import Job
from pymoo_stop.study.problems import StudyInstance
from pymoo_stop.utils.fingerprint import ObjectFingerprint
from pymoo_stop.utils.parallel import parallel_map
from pymoo_stop.utils.user_code import deserialize_with_code, serialize_with_code

type Work = Sequence[tuple[StudyInstance, Job]]


def execute_locally(work: Work, worker_count: int) -> Generator[list[Outcome]]:
    """Yield the outcomes of each job in `work`, in order of completion."""
    with tempfile.TemporaryDirectory(prefix="pymoo-stop-") as directory:
        shared = _SharedWork(work, Path(directory) / "work")
        for _, outcomes in parallel_map(shared.execute_item, range(len(work)), worker_count):
            yield outcomes


def serialize_work(work: Work) -> bytes:
    """Pickle `work` with the user-defined code that it needs."""
    objects = [
        ([task.source for task in planned.list_sequence()], job.host, job.transfer, job.indicator)
        for planned, job in work
    ]
    return serialize_with_code(work, ObjectFingerprint(objects).modules)


@lru_cache(maxsize=1)
def deserialize_work(content: bytes) -> Work:
    """Unpickle the `content` that `serialize_work` returned."""
    return cast(Work, deserialize_with_code(content))


class _SharedWork:
    """Pickles as the `path` of a private file, so that each worker loads `work` once and not with every job."""

    def __init__(self, work: Work, path: Path) -> None:
        self._work = work
        self._path = path

    def execute_item(self, index: int) -> list[Outcome]:
        return execute_job(*self._work[index])

    def __reduce__(self) -> tuple[Callable[[Path], _SharedWork], tuple[Path]]:
        if not self._path.exists():
            release_instance()  # The workers need the memory.
            self._path.write_bytes(serialize_work(self._work))
        return _load_shared_work, (self._path,)


@lru_cache(maxsize=1)
def _load_shared_work(path: Path) -> _SharedWork:
    return _SharedWork(deserialize_work(path.read_bytes()), path)
