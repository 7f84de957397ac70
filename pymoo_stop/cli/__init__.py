"""The command `pymoo-stop`. Each command imports what it needs, so that `--help` answers at once."""

import io
import sys

import typer

from pymoo_stop.cli import problems, studies, tables
from pymoo_stop.utils.text import escape_control_characters
from pymoo_stop.utils.validation import InputError

app = typer.Typer(
    help="Sequential transfer optimization: problems, comparisons and reports.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("sequence")(studies.run_sequence)
app.command()(studies.recurring)
app.command()(studies.compare)
app.command()(studies.bend)
app.command()(studies.report)
app.command("list")(problems.list_names)
app.command()(problems.show)
app.command()(problems.generate)
app.command("import", cls=tables.ImportCommand)(tables.import_table)


def main() -> None:
    """Run the command. The exit status is 1 if runs failed, and 2 for bad input or an unusable file."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A user's names may not fit the console's encoding.
    try:
        app(prog_name="pymoo-stop")
    except (InputError, OSError, MemoryError) as error:
        typer.echo(f"Error: {escape_control_characters(str(error)) or type(error).__name__}", err=True)
        sys.exit(2)
