"""The commands that describe and save problems."""

import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import numpy as np

from pymoo_stop.cli import options as o
from pymoo_stop.utils.text import escape_control_characters
lazy from pymoo_stop.adapters.algorithms.names import ALGORITHMS
lazy from pymoo_stop.analysis.knowledge_plots import create_overview
lazy from pymoo_stop.catalog.generator import DISCRETE_FAMILIES
lazy from pymoo_stop.catalog.instance import Instance
lazy from pymoo_stop.catalog.names import EXTENDED_SUITE, SPECIAL, SUITE, create_unknown_problem_error, find_instance
lazy from pymoo_stop.catalog.saved import FILE, save_instance
lazy from pymoo_stop.methods.adaptation import ADAPTATIONS
lazy from pymoo_stop.methods.names import PAPER_METHODS, STRATEGIES
lazy from pymoo_stop.methods.timing import TIMINGS
lazy from pymoo_stop.problems.distributions import DISTRIBUTIONS
lazy from pymoo_stop.problems.families import FAMILIES
lazy from pymoo_stop.problems.measures import similarity_histogram
lazy from pymoo_stop.storage import listing
lazy from pymoo_stop.storage.directory import MANIFEST_NAME
lazy from pymoo_stop.storage.knowledge_base import KnowledgeBase
lazy from pymoo_stop.utils.files import open_atomic
lazy from pymoo_stop.utils.validation import InputError

Seed = Annotated[int | None, typer.Option(help="The instance's seed.  [default: 0]")]
Layout = Annotated[str | None, typer.Option(help="exact, or reference for the authors' placing.  [default: exact]")]
ConstraintCount = Annotated[int | None, typer.Option(help="Inequality constraints on each task.  [default: 0]")]
Rotated = Annotated[bool, typer.Option("--rotated", help="Rotate each task around its optimum.")]
SourceDims = Annotated[str | None, typer.Option(metavar="LOW-HIGH", help="The range of the sources' dimensions.")]
_BAR = 40


def list_names() -> None:
    """List the names of problems, algorithms and methods."""

    typer.echo("The suite:\n" + "".join(f"  {name:8}{formula}-k\n" for name, formula in SUITE.items()))
    typer.echo("The extended suite:")
    for name, (formula, options) in EXTENDED_SUITE.items():
        typer.echo(f"  {name:9}{formula}-k" + "".join(f", {option}={value}" for option, value in options.items()))
    typer.echo()
    groups: dict[str, Iterable[str]] = {
        "Other problems (options as in bent-cigar@xi=2)": [*SPECIAL, "bent-FAMILY"],
        "Families, the F of F-T-h-d-k (also as bent-FAMILY)": FAMILIES,
        "Discrete families": DISCRETE_FAMILIES,
        "Scenarios, the T": ["Ta (intra-family)", "Te (inter-family)"],
        "Similarity distributions, the h": DISTRIBUTIONS,
        "Algorithms": ALGORITHMS,
        "Methods (in a study, +seed or +seed-only may follow)": [*PAPER_METHODS, *STRATEGIES],
        "Timing rules, after a selector, as in WD+F-5": ["F-g", *TIMINGS],
        "Adaptations, after a selector, as in WD+M2-A": ADAPTATIONS,
    }
    for title, names in groups.items():
        listed = textwrap.fill(
            ", ".join(names), 78, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
        typer.echo(f"{title}:\n{listed}\n")


def show(
    problem: o.Problem,
    k: o.K = None,
    seed: Seed = None,
    layout: Layout = None,
    constraint_count: ConstraintCount = None,
    rotated: Rotated = False,
    source_dims: SourceDims = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a directory's runs into a PNG or PDF.")
    ] = None,
) -> None:
    """Describe a problem and the similarity of its sources, or list the runs in a directory. Nothing is solved."""

    directory = Path(problem)
    if plot is not None or (
        directory.is_dir() and (directory / MANIFEST_NAME).is_file() and not (directory / FILE).exists()
    ):
        _show_runs(directory, plot)
    else:
        options = {"constraint_count": constraint_count, "rotated": rotated or None, "source_dims": source_dims}
        _show_instance(_get_instance(problem, k=k, seed=seed, layout=layout, **options))


def _show_runs(directory: Path, plot: Path | None) -> None:

    if plot is not None and (plot.suffix.lower() not in (".png", ".pdf") or not plot.parent.is_dir()):
        raise InputError(f"--plot needs a .png or .pdf file in a directory that exists; got {plot}")
    knowledge_base = KnowledgeBase.load(directory)
    typer.echo(listing.format_text(list(knowledge_base)))
    if plot is not None:
        figure = create_overview(knowledge_base)
        with open_atomic(plot) as file:
            figure.savefig(file, format=plot.suffix[1:].lower(), dpi=130, bbox_inches="tight")
        typer.echo(f"Drawn in {plot}")


def _show_instance(instance: Instance) -> None:
    task = instance.target
    similarities = instance.similarities
    typer.echo(f"{escape_control_characters(instance.name)}, seed {instance.seed}")
    box = f"[{task.box.lower.min():g}, {task.box.upper.max():g}]"
    kind = task.space.common_kind
    variables = f"{task.dim} {kind.name.lower()} variables" if kind else f"{task.dim} variables in {box}"
    typer.echo(f"Target: {task.name}, {variables}{', noisy' * bool(task.noise)}")
    if task.n_constraints:
        typer.echo(f"Constraints: {task.n_constraints}")
    if task.n_objectives > 1:
        typer.echo(f"Objectives: {task.n_objectives}")
    elif task.optimum is not None:
        typer.echo(f"Optimum: {np.array2string(task.optimum, precision=4, threshold=6, suppress_small=True)}")
    families = Counter(source.name.partition("@")[0] for source in instance.sources).most_common()
    recorded = "solved on first use" if instance.stored is None else "with recorded runs"
    typer.echo(f"Sources: {len(instance.sources)} ({', '.join(f'{n} {name}' for name, n in families)}), {recorded}")
    if len(similarities) and not np.isnan(similarities).any():
        typer.echo(
            f"Similarity: mean {similarities.mean():.3f}, from {similarities.min():.3f} to {similarities.max():.3f}"
        )
        histogram = similarity_histogram(similarities, bins=10)
        for low, share in zip(histogram.edges, histogram.shares, strict=False):
            bar = "#" * round(_BAR * share / histogram.shares.max())
            typer.echo(f"  {low:.1f} to {low + 0.1:.1f} {share:5.0%} {bar}".rstrip())


def generate(
    problem: o.Problem,
    out: Annotated[Path, typer.Option(metavar="PATH", help="A new directory.")],
    k: o.K = None,
    seed: Seed = None,
    layout: Layout = None,
    constraint_count: ConstraintCount = None,
    rotated: Rotated = False,
    source_dims: SourceDims = None,
) -> None:
    """Solve a problem's sources, and save it with their runs. get_problem opens the directory."""

    options = {"constraint_count": constraint_count, "rotated": rotated or None, "source_dims": source_dims}
    save_instance(instance := _get_instance(problem, k=k, seed=seed, layout=layout, **options), out)
    typer.echo(f"Saved {escape_control_characters(instance.name)} with {len(instance.knowledge_base)} runs in {out}")


def _get_instance(problem: str, **options: Any) -> Any:

    given = {name: value for name, value in options.items() if value is not None}
    instance = find_instance(problem, given)
    if instance is None:
        raise create_unknown_problem_error(problem)
    return instance
