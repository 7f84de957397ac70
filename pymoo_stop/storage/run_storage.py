"""The location of a user's runs."""

import os
from pathlib import Path

from pymoo_stop.storage.directory import check_directory
from pymoo_stop.storage.knowledge_base import KnowledgeBase, as_knowledge_base
from pymoo_stop.utils.files import PathLike, as_path


class RunStorage:
    """A `knowledge_base` argument: a knowledge base in memory, or a directory, which is read again for each run."""

    def __init__(self, knowledge_base: KnowledgeBase | PathLike) -> None:
        self.directory: Path | None = None
        self._knowledge_base: KnowledgeBase | None = None
        if isinstance(knowledge_base, str | os.PathLike):
            self.directory = as_path(knowledge_base).absolute()
            check_directory(self.directory)
        else:
            self._knowledge_base = as_knowledge_base(knowledge_base)

    def load(self) -> KnowledgeBase:
        """Return the current runs. A missing directory has none."""
        if self.directory is not None:
            return KnowledgeBase.load(self.directory, missing_ok=True)
        return as_knowledge_base(self._knowledge_base)
