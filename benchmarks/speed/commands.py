"""Whole processes, by the clock on the wall."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from statistics import median

import psutil

from benchmarks.sections import print_table

FIRST_VALUE = {
    "pymoo": "import pymoo_stop as s; p = s.get_problem('stop5'); p.evaluate(p.xl)",
    "DEAP": "import deap_stop; deap_stop.Fitness('stop5')([0.0] * 25)",
    "pymoo's own Ackley": "from pymoo.problems import get_problem; p = get_problem('ackley'); p.evaluate(p.xl)",
}


def measure_process(*arguments: str, **environment: str) -> tuple[float, float]:
    """Run Python in an empty directory. Return its seconds, and the GB of its largest process."""
    with tempfile.TemporaryDirectory() as directory:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, *arguments], cwd=directory, env=os.environ | environment, stdout=subprocess.DEVNULL
        )
        while True:
            try:
                status = process.wait(0.1)
                break
            except psutil.TimeoutExpired:
                with suppress(psutil.Error):
                    peak = max(peak, *(one.memory_info().rss for one in (process, *process.children(True))))
        if status:
            raise RuntimeError(f"{arguments} ended with status {status}")
        return time.perf_counter() - start, peak / 1e9


def measure_command(text: str, **environment: str) -> tuple[float, float]:
    return measure_process("-m", "pymoo_stop", *text.split(), **environment)


def measure_study(**options: object) -> tuple[float, float]:
    """Measure `compare` without a report."""
    return measure_process("-c", f"import pymoo_stop; pymoo_stop.compare(**{options!r})")


def show_startup() -> None:
    """Seconds from starting a process to its end."""

    def measure_median(*arguments: str) -> float:
        def measure_seconds() -> float:
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
            return time.perf_counter() - start

        return median(measure_seconds() for _ in range(7))

    rows = {"`pymoo-stop --help`": measure_median("-m", "pymoo_stop", "--help")}
    rows |= {f"First evaluation, {name}": measure_median("-c", code) for name, code in FIRST_VALUE.items()}
    small = "compare --problems stop5 --k 2 --runs 2 --budget 200 --jobs 1"
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (measure_command(small, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
    rows["Compiling all that the default study needs"] = cold - warm
    print_table({name: {"Seconds": seconds} for name, seconds in rows.items()})


def show_workers() -> None:
    """Seconds for `compare` without a report, by the number of workers."""
    cases = {
        "The default study": {},
        "pymoo-ga, N and points, on 4 problems": {
            "problems": "stop5,stop6,stop7,stop8",
            "algorithms": "pymoo-ga",
            "methods": "N,points",
        },
        "A small study": {"problems": "stop5", "methods": "N,WD,points"},
    }
    rows = {}
    for name, options in cases.items():
        one, two = map(
            min, zip(*([measure_study(jobs=jobs, **options)[0] for jobs in (1, 2)] for _ in range(2)), strict=True)
        )
        rows[name] = {"1 worker": one, "2 workers": two, "Ratio": one / two}
    print_table(rows)


def show_scaling() -> None:
    """The nine methods and `points` on Rastrigin-Te-m2 with one worker. One size at a time is ten times the usual."""
    default_sizes = {"d": 50, "k": 100, "runs": 30, "budget": 5000}
    rows = {}
    for name in "usual", *default_sizes:
        sizes = {size: value * (10 if size == name else 1) for size, value in default_sizes.items()}
        problem, methods = f"Rastrigin-Te-m2-{sizes.pop('d')}", "N,R,H,E,KLD,WD,OC,ROC,SA,points"
        seconds, memory = measure_study(problems=problem, methods=methods, jobs=1, **sizes)
        base = rows.get("usual", {"Seconds": seconds, "GB": memory})
        rows[name if name == "usual" else f"{name} = {10 * default_sizes[name]:,}"] = {
            "Seconds": seconds,
            "GB": memory,
            "Time ratio": seconds / base["Seconds"],
            "Memory ratio": memory / base["GB"],
        }
    print_table(rows, "Size")


def show_studies() -> None:
    """Whole commands with their reports, on all cores."""
    texts = (
        "compare",
        "compare --k 1000",
        "compare --problems stop5 --k 10000 --methods N,R,H,E,KLD,WD,OC,ROC,SA,points",
        "bend",
        "bend --sweep --algorithms bbob-pso",
    )
    columns = "Seconds", "GB in the largest process"
    print_table(
        {f"`pymoo-stop {text}`": dict(zip(columns, measure_command(text), strict=True)) for text in texts}, "Command"
    )
