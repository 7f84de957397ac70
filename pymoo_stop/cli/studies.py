"""The commands that run and report studies."""

import math
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from pymoo_stop.cli import options as o
lazy from pymoo_stop import workflows
lazy from pymoo_stop.analysis.ownership import PAGE
lazy from pymoo_stop.analysis.terminal import print_summary
lazy from pymoo_stop.storage.knowledge_base import KnowledgeBase
lazy from pymoo_stop.study.entries import import_reference
lazy from pymoo_stop.study.sweeps import check_axis_value, is_list
lazy from pymoo_stop.utils.files import as_path


def compare(
    problems: o.Problems = None,
    algorithms: Annotated[
        str | None, typer.Option(help=f"{o.NAMES_HELP}  [default: ea; nsga2 for multiple objectives]")
    ] = None,
    methods: o.Methods = "N,R,H,E,KLD,WD,OC,ROC,SA",
    baseline: o.Baseline = None,
    k: Annotated[
        str | None, typer.Option("--k", help="Sources; several, as in 10,100, are a sweep.  [default: 100]")
    ] = None,
    dim: Annotated[str | None, typer.Option(help="Variables, or a sweep of them, as in 10,50.")] = None,
    distribution: Annotated[
        str | None, typer.Option(help="A similarity distribution, or a sweep, as in h2,m1,l2.")
    ] = None,
    runs: o.Runs = 30,
    budget: o.Budget = 5000,
    instances: Annotated[int, typer.Option(help="Instances of each generated problem.")] = 1,
    layout: Annotated[str, typer.Option(help="exact, or reference for the authors' placing of optima.")] = "exact",
    seed: o.Seed = 0,
    target: o.Target = None,
    reference_point: Annotated[
        str | None, typer.Option(metavar="A,B", help="Score fronts by their hypervolume up to this point.")
    ] = None,
    indicator: Annotated[
        str | None, typer.Option(help="igd, igd+, hypervolume, or module:function.  [default: igd for a known front]")
    ] = None,
    precision: o.Precision = None,
    knowledge_base: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A saved knowledge base to use in place of the problems' own.")
    ] = None,
    own_runs: Annotated[
        bool, typer.Option("--own-runs", help="Also use the knowledge base's runs of the very same problem.")
    ] = False,
    variables: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="The kind of your pymoo problem's variables, such as permutation."),
    ] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    out: o.Out = None,
) -> None:
    """Compare transfer methods and algorithms. By default, the study of the STOP paper."""

    _run_study(
        "compare",
        out,
        {
            **({} if is_list(k) else {"k": (k and check_axis_value("k", k), None)}),
            "budget": (budget, 5000),
            "layout": (layout, "exact"),
            "seed": (seed, 0),
            "target": (target, None),
        },
        **({} if problems is None else {"problems": problems}),
        algorithms=algorithms,
        methods=methods,
        runs=runs,
        instances=instances,
        baseline=baseline,
        **({"k": k} if is_list(k) else {}),
        dim=dim,
        distribution=distribution,
        knowledge_base=knowledge_base and KnowledgeBase.load(knowledge_base),
        own_runs=own_runs,
        variables=variables,
        indicator=indicator,
        precision=precision,
        reference_point=reference_point and reference_point.split(","),
        jobs=jobs,
        scheduler=scheduler,
    )


def run_sequence(
    problems: Annotated[
        str, typer.Argument(metavar="[PROBLEMS]", help="Names with commas, or module:name of your list of problems.")
    ] = "photovoltaic,pressure-vessel,drifting-rugged",
    features: Annotated[
        str | None, typer.Option(help="module:name of a list with one dict per task, or 'tasks' for the tasks' own.")
    ] = None,
    algorithms: o.Algorithms = "pymoo-ga,surrogate",
    methods: o.Methods = "auto",
    peers: Annotated[str, typer.Option(help="Solvers that start from their previous results.")] = "slsqp,cobyqa,pycma",
    runs: o.Runs = 3,
    instances: Annotated[int, typer.Option(help="Sequences of each generated problem.")] = 1,
    task_count: Annotated[int | None, typer.Option(help="Tasks in a generated sequence.  [default: 12]")] = None,
    budget: o.Budget = 300,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Solve a sequence of tasks from an empty knowledge base, against SciPy and pycma from the previous result."""
    _run_study(
        "sequence",
        out,
        {"budget": (budget, 300), "seed": (seed, 0)},
        problems=problems,
        features=features == "tasks" or (None if features is None else import_reference(features)),
        algorithms=algorithms,
        methods=methods,
        peers=peers,
        runs=runs,
        instances=instances,
        task_count=task_count,
        jobs=jobs,
    )


def recurring(
    problems: Annotated[
        str, typer.Argument(metavar="[PROBLEMS]", help=o.NAMES_HELP)
    ] = "photovoltaic,pressure-vessel,drifting-rugged",
    knowledge_base: Annotated[Path | None, typer.Option(metavar="DIR", help="Your earlier runs.")] = None,
    algorithms: Annotated[
        str, typer.Option(help=f"{o.NAMES_HELP} Several objectives need pymoo-nsga2 or the like.")
    ] = "pymoo-ga,local-search",
    runs: o.Runs = 10,
    budget: o.Budget = 1000,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    out: o.Out = None,
) -> None:
    """Show what transfer gives on a recurring problem: no transfer, a warm start, auto, and a local solver alone."""

    _run_study(
        "recurring",
        out,
        {"budget": (budget, 1000), "seed": (seed, 0)},
        problems=problems,
        algorithms=algorithms,
        methods="N,warm,auto",
        baseline="warm",
        runs=runs,
        knowledge_base=knowledge_base and KnowledgeBase.load(knowledge_base),
        jobs=jobs,
    )


def bend(
    algorithms: o.Algorithms = "deap-cma,deap-cma-capped,bbob-pso",
    methods: o.Methods = "N",
    runs: o.Runs = 100,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also vary each of the four parameters from 1 to 8.")] = False,
    k: o.K = None,
    budget: o.Budget = 100_000,
    target: o.Target = 1e-8,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    out: o.Out = None,
) -> None:
    """Compare the rotated cigar with the bent one: the study of the bending paper."""
    settings = {"k": (k, None), "budget": (budget, 100_000), "seed": (seed, 0), "target": (target, 1e-8)}
    _run_study(
        "bend",
        out,
        settings,
        algorithms=algorithms,
        methods=methods,
        runs=runs,
        sweep=sweep,
        jobs=jobs,
        scheduler=scheduler,
    )


def report(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Studies' directories, and CSV files of runs.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: the one directory given, or else FIRST-report]")
    ] = None,
    baseline: o.Baseline = None,
    precision: o.Precision = None,
) -> None:
    """Rebuild a study's report, or make one that joins studies and runs from elsewhere."""

    page = workflows.write_report(*paths, baseline=baseline, precision=precision, out=out)
    _print_outcome(workflows.load_results(*paths, baseline=baseline, precision=precision, times=True), page)


def _run_study(command: str, out: Path | None, settings: dict[str, tuple[Any, Any]], **options: Any) -> None:
    """Run a study. `settings` holds (value, default); those that differ name the default directory."""

    changed = (f"-{name}{value}" for name, (value, default) in settings.items() if value != default)
    out = as_path(out) if out else Path("results", command + "".join(changed))
    options |= {name: value for name, (value, _) in settings.items()}
    with warnings.catch_warnings(action="ignore", category=workflows.FailedRuns):
        try:
            workflow: Any = {"bend": workflows.bend, "sequence": workflows.compare_sequence}.get(
                command, workflows.compare
            )
            runs = workflow(out=out, times=True, **options)
        except KeyboardInterrupt:
            typer.echo(f"Interrupted. The finished runs are in {out}, and the same command continues.", err=True)
            raise typer.Exit(130) from None
    _print_outcome(runs, out / PAGE)


def _print_outcome(runs: Any, page: Path) -> None:

    print_summary(runs)
    typer.echo(f"Report: {page}")
    if len(failed := runs.loc[runs["error"] != "", "error"]):
        cause = failed.iloc[0].strip().splitlines()[-1]
        typer.echo(
            f"{len(failed)} of {len(runs)} runs failed; the report has the details. The first: {cause}", err=True
        )
        raise typer.Exit(1)
    if (runs["best"] == math.inf).all():
        typer.echo("No run found a finite, feasible value.", err=True)
        raise typer.Exit(1)
