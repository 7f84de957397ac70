"""The selection of a report's figures, each of which is a grid of panels."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymoo_stop.analysis import bending_plots, comparison_plots, ecdf_plots, front_plots, overall_plots, style
from pymoo_stop.analysis.ioh import create_file_name
from pymoo_stop.analysis.results import Results
from pymoo_stop.analysis.sequence import get_sequence_names
from pymoo_stop.analysis.sequence_plots import plot_sequence_costs
from pymoo_stop.analysis.tables import get_baseline_name, get_labels
from pymoo_stop.problems.bending import PARAMETERS, Bending
from pymoo_stop.study.sweeps import AXES
from pymoo_stop.utils.arrays import Array

_MAX_PANELS = 12
type Panel = Callable[..., object]
type Layout = dict[str, Any]


class Sheet(NamedTuple):
    """One figure: its file `name`, its `heading` and `caption` on the page, and its `panels`.

    `algorithm` is None for a figure of the whole study.
    """

    name: str
    heading: str
    caption: str
    panels: Sequence[Panel]
    layout: Layout
    algorithm: str | None = None

    def draw_figure(self) -> Figure:
        """Draw the panels under one legend."""
        figure, axes = style.create_grid(len(self.panels), **self.layout)
        for panel, ax in zip(self.panels, axes, strict=True):
            panel(ax=ax)
        lines = {label: line for ax in axes for line, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        if lines and (row_count := self.layout.get("legend")):
            column_count = math.ceil(len(lines) / row_count)
            figure.legend(lines.values(), lines, loc="upper center", ncols=column_count, frameon=False, fontsize=9)
        return figure


def generate_sheets(results: Results) -> Iterator[Sheet]:
    """Yield the figures for which `results` have data. Each algorithm with several methods gets its own."""
    if results.sequence_summary is not None:
        yield from _generate_sequence_sheets(results, list(results.sequence_summary["sequence"].unique()))
        if results.runs["task_index"].notna().all():
            return
    yield from _generate_ranking_sheets(results)
    if not results.by_algorithm:
        yield from _generate_entry_sheets(results)
    for algorithm, subset in results.by_algorithm.items():
        for sheet in (*_generate_ranking_sheets(subset), *_generate_entry_sheets(subset)):
            yield sheet._replace(name=f"{sheet.name}-{create_suffix(results, algorithm)}", algorithm=algorithm)
    similarities = _collect_similarities(results)
    labels = _list_labels(results.runs)
    if (results.runs["method"] != "N").any() and similarities:
        panels = [partial(_plot_histogram, problem, values) for problem, values in similarities.items()]
        layout = _create_line_layout(len(panels), labels) | {"legend": 0, "height": 1.4}
        yield from _paginate_panels(
            "similarities", "Similarity of the sources", "All instances together.", panels, layout
        )
    if "success" in results.runs and (results.runs["problem"] == "bent-cigar").any():
        yield from _generate_bending_sheets(results, _create_line_layout(2, labels)["legend"])


def create_suffix(results: Results, algorithm: str) -> str:
    """Return the suffix of the file names of `algorithm`, which differs from those of the others in `results`."""
    suffixes = [create_file_name(name).casefold() for name in results.by_algorithm]
    return create_file_name(algorithm, unique=suffixes.count(create_file_name(algorithm).casefold()) > 1)


def _generate_sequence_sheets(results: Results, sequences: list[str]) -> Iterator[Sheet]:
    """Yield the costs of the `sequences`, and the convergence on the last task of each."""
    runs = results.with_runtimes.dropna(subset="task_index")
    layout = _create_line_layout(len(sequences), _list_labels(runs))
    panels: list[Panel] = [partial(plot_sequence_costs, runs, sequence) for sequence in sequences]
    caption = "The geometric mean over the targets, the instances and the runs. Task 0 has no earlier runs."
    yield from _paginate_panels("sequence", "Evaluations task by task", caption, panels, layout)
    with_curves = runs[runs["curve"].map(len) > 0].sort_values("task_index", kind="stable")
    last_tasks = with_curves.groupby(get_sequence_names(with_curves), sort=False)["problem"].last()
    panels = [partial(comparison_plots.plot_convergence, runs, problem) for problem in last_tasks]
    caption = "The median, in a band of the quartiles."
    yield from _paginate_panels("convergence", "Convergence on the last task", caption, panels, layout)


def _generate_ranking_sheets(results: Results) -> Iterator[Sheet]:
    summary = results.summary
    labels = _list_labels(summary)
    label_length = max(map(len, labels))
    if results.ranking is not None and results.ranking.blocks > 1:
        margin = 1.0 + 0.075 * label_length
        layout = {"width": 5.0, "height": 0.6 + 0.2 * len(labels), "left": margin, "right": margin}
        caption = "Mean ranks of the medians. Nemenyi's test does not distinguish the entries under one bar."
        panel = partial(overall_plots.plot_critical_difference, results.against_baseline)
        yield Sheet("critical-difference", "Critical difference", caption, [panel], layout)
    if len(labels) > 1 and summary["group"].notna().any():
        problems = list(summary["problem"].unique())
        line_lengths = [len(line) for problem in problems for line in style.escape_label(problem).split("@")]
        column_width = max(0.2 + 0.08 * max(label_length, *line_lengths), 0.8)
        step = max(1, int(13 / column_width))
        caption = "Best on top. Entries in one box do not differ from its best."
        caption += " Some problems have too few runs to separate groups." * bool(
            summary["note"].str.contains("too few runs").any()
        )
        for page, start in enumerate(range(0, len(problems), step)):
            page_problems = problems[start : start + step]
            layout = {"width": column_width * len(page_problems), "height": 0.3 + 0.28 * len(labels)}
            panel = partial(comparison_plots.plot_rank_groups, summary[summary["problem"].isin(page_problems)])
            yield Sheet(f"rank-groups-{page + 1}" if page else "rank-groups", "Rank groups", caption, [panel], layout)


def _generate_entry_sheets(results: Results) -> Iterator[Sheet]:
    runs = results.with_runtimes
    summary = results.summary
    labels = _list_labels(runs)
    problems = list(runs["problem"].unique())
    line_layout = _create_line_layout(len(problems), labels)
    row_layout = line_layout | {"height": 0.3 + 0.2 * len(labels), "left": 0.35 + 0.07 * max(map(len, labels))}
    row_layout["legend"] = 0

    def list_problems_with(column: str) -> list[str]:
        return list(runs.loc[runs[column].map(len) > 0, "problem"].unique())

    def paginate_lines(name: str, heading: str, caption: str, panels: Sequence[Panel]) -> Iterator[Sheet]:
        return _paginate_panels(name, heading, caption, panels, _create_line_layout(len(panels) or 1, labels))

    panels: list[Panel]
    for axis in AXES if summary["effect"].notna().any() else ():
        swept = overall_plots.group_swept_problems(summary, axis)
        panels = [partial(overall_plots.plot_gain_along, summary, problem, axis) for problem in swept]
        yield from paginate_lines(f"gain-by-{axis}", f"Gain against {axis}", "With 95% intervals.", panels)
    compared = summary.dropna(subset="effect")["problem"].unique()
    panels = [partial(comparison_plots.plot_gain, summary, problem) for problem in compared]
    caption = "With 95% intervals. Blue dots are significantly better, and vermilion crosses significantly worse."
    if runs["instance"].nunique() > 1 and "success" not in runs:
        caption += " Significance holds for these instances; the intervals also cover the problem's other instances."
    yield from _paginate_panels("gain", f"Gain over {get_baseline_name(summary)}", caption, panels, row_layout)

    with_curves = list_problems_with("curve")
    panels = [partial(comparison_plots.plot_convergence, runs, problem) for problem in with_curves]
    yield from paginate_lines("convergence", "Convergence", "The median, in a band of the quartiles.", panels)
    panels = [partial(ecdf_plots.plot_ecdf, runs, problem) for problem in [None] * (len(with_curves) > 1) + with_curves]
    caption = "The fraction of (run, target) pairs that are solved, for 51 log-spaced targets on each instance."
    yield from paginate_lines("ecdf", "Runtime ECDF", caption, panels)

    first_instances = {problem: instance for (problem, _), instance in sorted(results.instances.items(), reverse=True)}
    panels = [
        partial(front_plots.plot_fronts, runs, problem, objectives=pair, known=first_instances[problem].front)
        for problem in list_problems_with("front")
        for pair in front_plots.list_objective_pairs(first_instances[problem].objectives)
    ]
    caption = "The non-dominated points of each entry's median run on the first instance. A known front is gray."
    yield from paginate_lines("fronts", "Fronts", caption, panels)

    caption = "One dot per run, over the quartiles and the median."
    if "success" in runs:
        panels = [partial(comparison_plots.plot_evaluations, runs, problem) for problem in problems]
        caption += " Crosses missed the target."
        yield from _paginate_panels("evaluations", "Evaluations per trial", caption, panels, row_layout)
    else:
        panels = [partial(comparison_plots.plot_final_values, runs, problem) for problem in problems]
        yield from _paginate_panels("final-values", "Final values", caption, panels, row_layout)

    if results.settings is not None:
        similarities = _collect_similarities(results)
        panels = [
            partial(comparison_plots.plot_chosen, runs, problem, results.settings.budget, similarities[problem].mean())
            for problem in list_problems_with("chosen")
            if problem in similarities
        ]
        caption = "The mean over the transferred points. The gray line is the mean of all sources."
        yield from paginate_lines("chosen-sources", "Similarity of the chosen sources", caption, panels)


def _paginate_panels(name: str, heading: str, caption: str, panels: Sequence[Panel], layout: Layout) -> Iterator[Sheet]:
    for page, start in enumerate(range(0, len(panels), _MAX_PANELS)):
        page_name = f"{name}-{page + 1}" if page else name
        yield Sheet(page_name, heading, caption, panels[start : start + _MAX_PANELS], layout)


def _list_labels(frame: pd.DataFrame) -> list[str]:
    return [style.escape_label(label) for label in get_labels(frame).values()]


def _create_line_layout(panel_count: int, labels: list[str]) -> Layout:
    """Return the layout of `panel_count` panels under a legend of `labels`."""
    column_count = 2 if panel_count == 4 else min(panel_count, 4)
    width = 2.5 if column_count > 2 else 4.2
    labels_per_row = max(1, int(column_count * (width + 1) / (0.6 + 0.075 * max(map(len, labels)))))
    legend_rows = math.ceil(len(labels) / labels_per_row)
    return {"columns": column_count, "width": width, "height": 0.8 * width, "left": 0.85, "legend": legend_rows}


def _collect_similarities(results: Results) -> dict[str, Array]:
    similarities: dict[str, list[Array]] = {problem: [] for problem in results.runs["problem"].unique()}
    for (problem, _), instance in results.instances.items():
        values = instance.similarities
        similarities.get(problem, []).extend(values[(values >= 0) & (values <= 1)])
    return {problem: np.array(values) for problem, values in similarities.items() if values}


def _plot_histogram(problem: str, similarities: Array, ax: Axes) -> None:
    style.set_title(comparison_plots.plot_similarities(similarities, ax=ax), problem)


def _generate_bending_sheets(results: Results, legend_rows: int) -> Iterator[Sheet]:
    summary = results.summary
    for pair in PARAMETERS[:2], PARAMETERS[2:]:
        swept = [name for name in pair if bending_plots.select_sweep(summary, name)["value"].nunique() > 1]
        if swept:
            panels = [partial(bending_plots.plot_sweep, summary, name) for name in swept]
            caption = "One parameter at a time. The ERT is missing where no trial succeeded."
            layout = {"width": 4.2, "height": 3, "left": 0.95, "legend": legend_rows + 1}
            yield Sheet(f"sweep-{'-'.join(pair)}", "Parameter sweeps", caption, panels, layout)
    square: Layout = {"width": 3.2, "height": 3.2, "left": 0.45}
    color_caption = "Dark is low, on a logarithmic scale. The star is the optimum."
    cigars = "cigar", "rotated-cigar", "bent-cigar"
    panels = [partial(bending_plots.plot_landscape, problem) for problem in cigars]
    yield Sheet("landscapes", "The three cigars", color_caption, panels, square)
    panels = [partial(bending_plots.plot_trace, problem) for problem in cigars[1:]]
    caption = "The best point of each generation of deap-cma, from the white dot on."
    yield Sheet("trace", "Search traces", caption, panels, square)
    panels = [partial(bending_plots.plot_grid, bending) for bending in (None, Bending())]
    caption = "Straight lines become circles and keep their angles. The thick blue line is the valley."
    yield Sheet("grid", "The map", caption, panels, square)
    problems = [f"bent-cigar@{name}={value}" for name in PARAMETERS for value in (1, 2, 4, 8)]
    panels = [partial(bending_plots.plot_landscape, problem) for problem in problems]
    yield Sheet("contours", "The four parameters", color_caption, panels, square | {"width": 2.4, "height": 2.4})
