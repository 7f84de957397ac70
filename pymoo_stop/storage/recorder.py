"""Storing one evaluation log in a knowledge base or a directory."""

from pymoo_stop.core.evaluation_log import EvaluationLog
from pymoo_stop.storage.journal_writer import JournalWriter
from pymoo_stop.storage.metadata import RunMetadata, create_id
from pymoo_stop.storage.recording import Recording
from pymoo_stop.storage.run_storage import RunStorage


class RunRecorder:
    """Keeps `storage` up to date with `log`, as the run that `about` describes.

    Copies of a recorder, as in copies of an algorithm, have separate logs. The first copy whose log grows continues
    the stored run, and every other one starts a new run.
    """

    def __init__(self, about: RunMetadata, log: EvaluationLog, storage: RunStorage) -> None:
        about.finished = False
        self.recording = Recording(about, log)
        self.journal = None if storage.directory is None else JournalWriter(storage.directory)
        self._log = log
        self._storage = storage
        self._stored_position = log.position
        self._is_registered = False

    def update(self) -> None:
        """Store the new rows and generations of the log."""
        if not len(self._log):
            return
        recording = self._get_recording()
        recording.about.finished = False  # A finished algorithm may continue with a new termination.
        self._stored_position = self._log.position
        if self.journal is not None:
            self.journal.update(recording)
        elif not self._is_registered:
            self._storage.load().append(recording)
            self._is_registered = True

    def replace_log(self, log: EvaluationLog) -> None:
        """Continue with `log`, which has the same points as the current log."""
        self.interrupt_run()
        self._log = log
        self.recording = Recording(self.recording.about, log)
        self.update()

    def finish_run(self) -> None:
        """Mark the run as finished, and convert its journal to an archive."""
        recording = self._get_recording()
        recording.about.finished = True
        if self.journal is not None and len(self._log):
            self.journal.write_archive(recording)

    def interrupt_run(self) -> None:
        """Mark the run as interrupted, so that it can be resumed while this process is alive."""
        if self.journal is not None:
            self.journal.close(is_finished=False)

    def _get_recording(self) -> Recording:
        """Return the recording of this recorder's log, which is a new one if a copy has continued the run."""
        if self.recording.log is not self._log and self.recording.log.position != self._stored_position:
            self.recording = Recording(self.recording.about.copy(id=create_id()), self._log)
            self.journal = self.journal and JournalWriter(self.journal.directory)
            self._is_registered = False
        self.recording.log = self._log
        return self.recording
