"""The command that imports a table into a knowledge base."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
lazy import joblib

from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import InputError
lazy from pymoo_stop.storage.knowledge_base import KnowledgeBase

_DIRECTIONS = ("--minimize", "--maximize")


class ImportCommand(TyperCommand):
    """Records the order of the options `--minimize` and `--maximize`, which Typer collects in separate lists."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Store the sequence of directions in `ctx.meta`, and parse `args`."""
        options = (argument.partition("=")[0] for argument in args)
        ctx.meta["directions"] = [option.removeprefix("--") for option in options if option in _DIRECTIONS]
        return super().parse_args(ctx, args)


def _create_column_option(description: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=f"{description} Repeat it for several.")


def import_table(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, text or .xlsx file with one row per point.")],
    directory: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="A new or an existing knowledge base.")],
    minimize: Annotated[list[str] | None, _create_column_option("An objective to minimize.")] = None,
    maximize: Annotated[list[str] | None, _create_column_option("An objective to maximize.")] = None,
    constraint: Annotated[
        list[str] | None, _create_column_option('A constraint, as in "stress <= 250".', "COMPARISON")
    ] = None,
    variable: Annotated[
        list[str] | None, _create_column_option("A variable; by default they are inferred.", "COLUMN[=KIND]")
    ] = None,
    feature: Annotated[list[str] | None, _create_column_option("A feature of the task.")] = None,
    ignore: Annotated[list[str] | None, _create_column_option("A column that is not a variable.")] = None,
    run: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names the runs.")] = None,
    name: Annotated[str, typer.Option(help="The name of the only run.  [default: the file's]")] = "",
    sheet: Annotated[str | None, typer.Option(help="The name of a workbook's sheet.")] = None,
    separator: Annotated[str | None, typer.Option(help="One character; a space stands for any whitespace.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    thousands: Annotated[str | None, typer.Option(help="The thousands separator.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding.  [default: utf-8]")] = None,
) -> None:
    """Import evaluated points from a table into a knowledge base. Importing the same data again adds nothing."""
    columns = {"minimize": iter(minimize or ()), "maximize": iter(maximize or ())}
    objectives = {next(columns[direction], ""): direction for direction in context.meta["directions"]}
    if len(objectives) < len(context.meta["directions"]):
        raise InputError("A column is named as an objective twice")
    imported = KnowledgeBase()
    imported.add_table(
        table,
        objectives=objectives,
        constraints=constraint or (),
        variables={column: kind or None for column, _, kind in (text.partition("=") for text in variable or ())},
        features=feature or (),
        ignore=ignore or (),
        run=run,
        name=name,
        sheet=sheet,
        separator=separator,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
    )
    for new_run in imported:
        new_run.about.id = joblib.hash((new_run.name, new_run.features, new_run.space.key, new_run.points))
    stored_ids = {stored.id for stored in KnowledgeBase.load(directory, missing_ok=True)}
    imported.save(directory)
    new_count = sum(new_run.id not in stored_ids for new_run in imported)
    message = f"Runs in {directory}: {len(stored_ids) + new_count:,}, of which {new_count:,} are new."
    typer.echo(escape_control_characters(message))
