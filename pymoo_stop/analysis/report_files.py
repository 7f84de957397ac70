"""The files in a study's directory."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pymoo_stop.analysis import runs_csv
from pymoo_stop.analysis.ownership import PAGE, has_report, replace_files
from pymoo_stop.analysis.progress import show_progress
from pymoo_stop.analysis.results import Results
from pymoo_stop.study import store
from pymoo_stop.utils.parallel import parallel_map
from pymoo_stop.utils.validation import InputError
lazy from pymoo_stop.analysis import ecdf, figures, ioh, latex, page
lazy from pymoo_stop.analysis.figures import Sheet

_REPORT_FILES = (PAGE, "summary.csv", "table.tex", "curves.csv", "figures", "ioh")
_DPI = 130


def check_report_directory(directory: Path, *, for_runs: bool) -> None:
    """Refuse a directory that has files with the names of a study's, or of a report's, from somewhere else."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; a directory is needed")
    names = (*_REPORT_FILES, runs_csv.FILE) if for_runs else _REPORT_FILES
    existing_names = [name for name in names if (directory / name).exists()]
    if existing_names and not (directory / store.FILE).exists() and (for_runs or not has_report(directory)):
        raise InputError(
            f"{directory} already holds {', '.join(existing_names)} from somewhere else; choose another directory"
        )


def write_report(results: Results, directory: Path, jobs: int | None = 1, progress: bool | None = None) -> Path:
    """Write the page, the figures, the tables and the exports, and return the page's path.

    `jobs` are the workers that a study has just started, which then draw the figures. `progress` is as in `compare`.
    """
    return directory / replace_files(directory, dict(_generate_files(results, jobs, progress)))[PAGE]


def _generate_files(results: Results, jobs: int | None, progress: bool | None) -> Iterator[tuple[str, bytes]]:
    yield "summary.csv", runs_csv.format_csv(results.summary).encode()
    if results.sequence_summary is not None:
        yield "sequence.csv", runs_csv.format_csv(results.sequence_summary).encode()
    yield "overall.csv", runs_csv.format_csv(results.overall).encode()
    yield "table.tex", latex.create_document(results.summary).encode()
    for column in ("ert",) if "ert" in results.summary else ("median", "mean"):
        yield f"{column}s.tex", latex.create_matrix(results.summary, results.overall, column).encode()
        for algorithm, subset in results.by_algorithm.items():
            name = f"{column}s-{figures.create_suffix(results, algorithm)}.tex"
            yield name, latex.create_matrix(subset.summary, subset.overall, column).encode()
    lengths = results.runs["curve"].map(len).to_numpy()
    if lengths.any():
        evaluation_counts, best = np.concatenate([curve for curve in results.runs["curve"] if len(curve)]).T
        keys = results.runs[runs_csv.KEY].take(np.repeat(np.arange(len(lengths)), lengths))
        yield (
            "curves.csv",
            runs_csv.format_csv(keys.assign(evaluations=evaluation_counts.astype(int), best=best)).encode(),
        )
        yield "ecdf.csv", runs_csv.format_csv(ecdf.compute_ecdf(results.with_runtimes)).encode()
        yield from ((f"ioh/{name}", text.encode()) for name, text in ioh.generate_files(results))
    images = []
    sheets = list(figures.generate_sheets(results))
    rendered = {}
    with show_progress("Figures", len(sheets), progress) as advance:
        for number, files in parallel_map(_render_sheet, sheets, jobs, workers_are_running=True):
            rendered[number] = files
            advance(1)
    for number, sheet in enumerate(sheets):
        pdf, png = rendered[number]
        yield f"figures/{sheet.name}.pdf", pdf
        yield f"figures/{sheet.name}.png", png
        images.append((sheet, png))
    yield PAGE, page.render_page(results, images).encode()


def _render_sheet(sheet: Sheet) -> tuple[bytes, bytes]:
    figure = sheet.draw_figure()
    pdf = io.BytesIO()
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A user's name in a script that the font lacks.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        figure.savefig(png, format="png", dpi=_DPI)
    return pdf.getvalue(), png.getvalue()
