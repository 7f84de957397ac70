"""Execution of jobs on a Dask cluster."""

import threading
import uuid
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

from pymoo_stop.study.execution import Outcome, execute_job, list_job_keys
from pymoo_stop.study.process_pool import ProcessPool
from pymoo_stop.study.workers import Work, deserialize_work, serialize_work
from pymoo_stop.utils.validation import InputError

_CONNECT_TIMEOUT_SECONDS = 10
_EXTENSION_NAME = "pymoo-stop"
_POOL_LOCK = threading.Lock()


def connect_client(scheduler: Any, stack: ExitStack) -> Any:
    """Return `scheduler` if it is a Dask client. For an address, return a new client, which `stack` closes."""
    if hasattr(scheduler, "submit"):
        return scheduler
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A cluster needs Dask. In the project\'s directory, run: pip install ".[cluster]"') from None
    try:
        return stack.enter_context(Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r:.100} (tcp://HOST:PORT): {error}") from None


def execute_on_cluster(work: Work, client: Any) -> Generator[list[Outcome]]:
    """Yield the outcomes of each job in `work`. Dask retries the jobs of a lost worker; after that they fail."""
    from distributed import KilledWorker, as_completed

    prefix = uuid.uuid4().hex
    content = client.submit(bytes, serialize_work(work), key=f"work-{prefix}")
    futures = {
        client.submit(_execute_item, content, index, key=f"runs-{prefix}-{index}", priority=-index): item
        for index, item in enumerate(work)
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            try:
                outcomes = future.result()
            except (KilledWorker, ChildProcessError) as error:
                message = f"The worker process crashed or was killed: {error}"
                outcomes = [Outcome(key, error=message) for key in list_job_keys(*futures[future])]
            yield outcomes
    finally:
        client.cancel([*futures, content])


def _execute_item(content: bytes, index: int) -> list[Outcome]:
    """Execute job `index`. One process executes one job at a time, so each thread of a worker gets a subprocess."""
    from distributed import get_worker

    worker = get_worker()
    if worker.state.nthreads == 1:
        return execute_job(*deserialize_work(content)[index])
    with _POOL_LOCK:
        if _EXTENSION_NAME not in worker.extensions:  # A worker closes its extensions when it shuts down.
            worker.extensions[_EXTENSION_NAME] = ProcessPool(worker.state.nthreads)
    return worker.extensions[_EXTENSION_NAME].execute_item(content, index)
