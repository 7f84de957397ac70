"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from pymoo_stop.utils.random_streams import create_rng, seed_global_generators

with seed_global_generators(create_rng("rich")):  # Importing Rich draws from the script's `random`.
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def show_progress(label: str, total: int, shown: bool | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar on standard error. By default only terminals and notebooks show it."""
    console = Console(stderr=True)
    if shown is None:
        shown = console.is_terminal or console.is_jupyter
    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    if not shown:
        yield lambda count: None
        return
    with Progress(*columns, console=console, refresh_per_second=2) as bar:
        yield partial(bar.advance, bar.add_task(label, total=total))
