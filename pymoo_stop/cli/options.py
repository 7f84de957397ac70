"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

NAMES_HELP = "Names with commas between them; your own as module:name."

Problem = Annotated[str, Argument(metavar="PROBLEM", help="A name, F-T-h-d-k, a .mat file or a saved instance.")]
Problems = Annotated[str | None, Option(help=f"{NAMES_HELP} stop, xstop and mstop are suites.  [default: stop]")]
Algorithms = Annotated[str, Option(help=NAMES_HELP)]
Methods = Annotated[str, Option(help=NAMES_HELP)]
K = Annotated[int | None, Option("--k", help="Sources of a generated problem.  [default: 100; 20 for cigars]")]
Baseline = Annotated[str | None, Option(help="The method, or the entry, to measure against.  [default: N]")]
Precision = Annotated[
    float | None, Option(help="Values this close to a known optimum count as equal.  [default: 1e-8]")
]
Runs = Annotated[int, Option(help="Runs of each algorithm and method on each instance.")]
Budget = Annotated[int, Option(help="Evaluations in a run.")]
Target = Annotated[float | None, Option(help="End a run at this value, and report the ERT.")]
Seed = Annotated[int, Option(help="The seed of the runs and of the first instance.")]
Jobs = Annotated[int | None, Option(help="Cores to use.  [default: all]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster of this scheduler.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="The study's directory; the same command continues it.  [default: under results/]"),
]
