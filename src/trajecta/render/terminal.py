"""Results as they appear in the terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trajecta.publish.drawings import ShownTable
from trajecta.publish.published import Published
from trajecta.render.grids import Grid, grids


def show_result(published: Published, closing: Iterable[str]) -> None:
    for item in published.highlights:
        if isinstance(item, ShownTable):
            show_grid(item.title, grids(item)[0])
    sentences = [item for item in published.highlights if isinstance(item, str)]
    notes = [f"Note: {note}" for note in published.notes]
    for line in [published.headline, *sentences, *notes, *closing, ""]:
        Console().print(_text(line), soft_wrap=True)


def show_grid(title: str, grid: Grid) -> None:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(grid.header)
    )
    for name, is_number in zip(grid.header, grid.is_number, strict=True):
        table.add_column(_text(name), justify="right" if is_number else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*map(_text, row))
    console = Console()
    console.print(_text(title), style="bold")
    console.print(table)
    console.print()


def _text(text: str) -> Text:
    """Users' text as it stands: no markup, and no control codes."""
    return Text("".join(character if character.isprintable() else "?" for character in text))
