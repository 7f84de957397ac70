"""Source tasks that are created on first use."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from pymoo_stop.problems.tasks import BaseTask


class DeferredTasks(Sequence[BaseTask]):
    """The `task_count` tasks that `create_tasks()` yields.

    Creating a million tasks takes many seconds, so their number can be checked against the memory limit beforehand.
    """

    def __init__(self, task_count: int, create_tasks: Callable[[], Iterable[BaseTask]]) -> None:
        self._task_count = task_count
        self._create_tasks = create_tasks

    @cached_property
    def _tasks(self) -> tuple[BaseTask, ...]:
        return tuple(self._create_tasks())

    def __len__(self) -> int:
        return self._task_count

    def __getitem__(self, index: Any) -> Any:
        return self._tasks[index]

    def __iter__(self) -> Iterator[BaseTask]:
        return iter(self._tasks)

    def __reduce__(self) -> tuple[type, tuple[tuple[BaseTask, ...]]]:
        return tuple, (self._tasks,)
