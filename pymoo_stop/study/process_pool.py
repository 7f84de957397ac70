"""Subprocesses that execute jobs for the threads of a Dask worker.

A Dask worker is a daemon process, in which `multiprocessing` and loky refuse to start children.
"""

import os
import pickle
import queue
import subprocess
import sys
from contextlib import suppress
from typing import BinaryIO, cast

from pymoo_stop.study.execution import Outcome, execute_job
from pymoo_stop.study.workers import deserialize_work

_STARTUP_CODE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve_requests; serve_requests()"


class ProcessPool:
    """`size` subprocesses. One that exits fails only its current job, and is replaced."""

    def __init__(self, size: int) -> None:
        self._processes = [_JobProcess() for _ in range(size)]
        self._idle: queue.SimpleQueue[_JobProcess] = queue.SimpleQueue()
        for process in self._processes:
            self._idle.put(process)

    def execute_item(self, content: bytes, index: int) -> list[Outcome]:
        """Execute job `index` of the serialized work `content`. Raise `ChildProcessError` if the subprocess exits."""
        process = self._idle.get()
        try:
            return process.execute_item(content, index)
        finally:
            self._idle.put(process)

    def close(self) -> None:
        """Terminate the subprocesses."""
        for process in self._processes:
            process.close()


class _JobProcess:
    def __init__(self) -> None:
        self._is_closed = False
        self._start_process()

    def _start_process(self) -> None:
        command = [sys.executable, "-c", _STARTUP_CODE, *sys.path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._requests = cast(BinaryIO, self._process.stdin)
        self._responses = cast(BinaryIO, self._process.stdout)
        self._content = b""

    def execute_item(self, content: bytes, index: int) -> list[Outcome]:
        if self._process.poll() is not None and not self._is_closed:
            self._stop_process()
            self._start_process()
        try:
            pickle.dump((None if content == self._content else content, index), self._requests)
            self._requests.flush()
            self._content = content
            response = pickle.load(self._responses)
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            self._stop_process()
            if self._is_closed:
                from distributed import Reschedule

                raise Reschedule from None
            raise ChildProcessError(f"exit status {self._process.returncode}") from None
        if isinstance(response, Exception):
            raise response
        return response

    def close(self) -> None:
        self._is_closed = True
        self._stop_process()

    def _stop_process(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in self._requests, self._responses:
            with suppress(OSError):
                pipe.close()


def serve_requests() -> None:
    """Answer requests until standard input closes. User code reads from the null device and prints to stderr."""
    with (
        os.fdopen(os.dup(0), "rb") as requests,
        os.fdopen(os.dup(1), "wb") as responses,
        suppress(EOFError, BrokenPipeError),
    ):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        content = b""
        while True:
            new_content, index = pickle.load(requests)
            content = new_content or content
            response: list[Outcome] | Exception
            try:
                response = execute_job(*deserialize_work(content)[index])
            except Exception as error:  # The work needs a module that this machine lacks.
                response = error
            pickle.dump(response, responses)
            responses.flush()
