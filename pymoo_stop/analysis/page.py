"""report.html: one page with everything in it."""

import base64
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from importlib import resources
from itertools import groupby

import jinja2

from pymoo_stop.analysis.figures import Sheet
from pymoo_stop.analysis.precision import get_precision
from pymoo_stop.analysis.results import Results
from pymoo_stop.analysis.tables import (
    create_overall_rows,
    create_sequence_rows,
    create_summary_table,
    format_number,
    get_baseline_name,
    get_labels,
)

_MAX_ERRORS = 10


def render_page(results: Results, images: Sequence[tuple[Sheet, bytes]]) -> str:
    """Return the page, with each figure's PNG inside it."""
    runs = results.runs
    template = resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    failed = runs[runs["error"] != ""]
    subsets: dict[str | None, Results] = {None: results, **results.by_algorithm}  # type: ignore[dict-item]
    sections = [_create_section(algorithm, subset, images) for algorithm, subset in subsets.items()]
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        runs=len(runs),
        problems=runs["problem"].nunique(),
        labels=get_labels(runs),
        failed=len(failed),
        errors=[(len(group), group.iloc[0]) for _, group in failed.groupby("error", sort=False)][:_MAX_ERRORS],
        targeted="success" in runs,
        precision=get_precision(results.against_baseline),
        baseline=get_baseline_name(results.summary),
        is_baseline_chosen=results.baseline is not None,
        sections=sections,
        sequences=results.sequence_summary is not None and create_sequence_rows(results.sequence_summary),
        settings=results.settings and asdict(results.settings),
        command=_format_command(results),
        outside=int(((runs["curve"].map(len) == 0) & (runs["error"] == "")).sum()),
        references={key: item.reference for key, item in results.instances.items() if item.reference is not None},
        versions=results.versions,
        number=format_number,
    )


def _create_section(
    algorithm: str | None, results: Results, images: Sequence[tuple[Sheet, bytes]]
) -> dict[str, object]:
    """Return the figures and tables of one `algorithm`, or with None those of the whole study."""
    selected = [image for image in images if image[0].algorithm == algorithm]
    figures = [
        (heading, caption, [(sheet.name, base64.b64encode(png).decode()) for sheet, png in group])
        for (heading, caption), group in groupby(selected, lambda image: (image[0].heading, image[0].caption))
    ]
    return {
        "algorithm": algorithm,
        "figures": figures,
        "ranking": results.ranking,
        "overall": create_overall_rows(results.overall, get_baseline_name(results.summary)),
        "table": None if results.by_algorithm else create_summary_table(results.summary),
    }


def _format_command(results: Results) -> str:
    stored = results.runs[results.runs["problem"].isin([problem for problem, _ in results.instances])]
    stored = stored[(stored["curve"].map(len) > 0) | stored["evaluations"].eq(0)]
    if results.settings is None or stored.empty or "task_index" in stored:
        return ""
    options: dict[str, object] = {
        f"{name}s": ",".join(stored[name].unique()) for name in ("problem", "algorithm", "method")
    }
    options |= {"runs": stored["run"].max() + 1, "instances": stored["instance"].max() + 1, **asdict(results.settings)}
    options |= {"baseline": results.baseline, "precision": results.precision}
    if any(instance.indicator == "igd_plus" for instance in results.instances.values()):
        options["indicator"] = "igd+"
    references = {tuple(item.reference.tolist()) for item in results.instances.values() if item.reference is not None}
    if len(references) == 1 and all(item.reference is not None for item in results.instances.values()):
        options["reference-point"] = ",".join(map(repr, references.pop()))
    arguments = (f"--{name}={value}" for name, value in options.items() if value is not None)
    return shlex.join(["pymoo-stop", "compare", *arguments])
