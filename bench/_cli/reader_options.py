"""The options that commands share for reading a file and printing the result."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import typer


def setting(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reader settings", show_default=False)


Output = Annotated[Literal["table", "json"], typer.Option("--format", help="For people, or for programs.")]
Drop = Annotated[list[str] | None, setting("Leave out. Repeat for several.", "COLUMN")]
Member = Annotated[str | None, setting("The file inside an archive.")]
Sheet = Annotated[str | None, setting("The sheet of a workbook.")]
Encoding = Annotated[str | None, setting("Such as utf-8 or cp1250.")]
Separator = Annotated[str | None, setting("A character, tab or whitespace.")]
DecimalMark = Annotated[str | None, setting("point or comma.")]
SkipRows = Annotated[int | None, setting("Lines above the table.")]
SkipFooter = Annotated[int | None, setting("Filled lines under the table.")]
Header = Annotated[bool | None, setting("Whether the first row holds names.")]
