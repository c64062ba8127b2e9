"""How big a table or an archive may be. docs/tables.md states the same figures."""

from scheduler.errors import TooLarge
from scheduler.phrases import gettext as _

TABLE_BYTES = 10**9
LINES = 5_000_000
COLUMNS = 1_000
ROW_CHARACTERS = 4_000_000
CELL_CHARACTERS = 131_072  # The csv module's own limit, which can only be set process-wide.
JSON_DEPTH = 32

# A sheet is held in memory whole, empty cells included.
WORKBOOK_BYTES = 500 * 10**6
SHEET_CELLS = 10_000_000
SHEETS = 50

ARCHIVE_ENTRIES = 500_000
ZIP_DIRECTORY_BYTES = 150 * 10**6
EXPANDED_BYTES = 10**12
EXPANSION_RATIO = 2_000  # Deflate cannot pass 1,032, whatever the data.
EXPANDED_BYTES_AT_ANY_RATIO = 10**9


def check_columns(count: int, line: int) -> None:
    if count > COLUMNS:
        text = _(
            "Line %(line)d takes the table past %(limit)d columns. "
            "Remove those that the jobs do not use."
        )
        raise TooLarge("too_many_columns", text, line=line, limit=COLUMNS)


def long_cell(line: int) -> TooLarge:
    text = _(
        "Line %(line)d has a value of more than %(limit)d characters. "
        "Look for a quote that is never closed, or send the value as a file."
    )
    return TooLarge("cell_too_long", text, line=line, limit=CELL_CHARACTERS)


def long_row(line: int) -> TooLarge:
    text = _("Line %(line)d has more than %(limit)d characters. Send long values as files.")
    return TooLarge("row_too_long", text, line=line, limit=ROW_CHARACTERS)
