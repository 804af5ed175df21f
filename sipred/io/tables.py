"""CSV files and Excel workbooks, as people really save them."""

import csv
import io
import itertools
import math
import re
import zipfile
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from sipred.core.errors import SipredError, concerning
from sipred.io.files import PathLike, existing_file, read_text, write_text

MAX_TITLE_ROWS = 30
BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-", "\N{EN DASH}", "\N{EM DASH}"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
HeaderTest = Callable[[list[str]], bool]


class MissingHeaderError(SipredError):
    """The file is not the kind of table that was asked for."""


def read_table(path: PathLike, is_header: HeaderTest, expected: str) -> pd.DataFrame:
    """Read every cell as text, under lower-case column names, indexed by line number.

    Args:
        is_header: Tells the header from the title rows above it; this also settles the separator or the sheet.
        expected: Says in an error what the header should hold.
    """
    try:
        for rows in _readings(path):
            for _, cells in itertools.islice(rows, MAX_TITLE_ROWS):
                if is_header(header := [column_name(cell) for cell in cells]):
                    with concerning(path):
                        return _frame(header, rows)
    except csv.Error as error:
        raise SipredError(f"{path} is not a readable table: {error}.") from error
    raise MissingHeaderError(f"{path} has no header row with {expected}.")


def column_name(text: str) -> str:
    return re.sub(r"\s+", "_", text.strip().lower())


def _readings(path: PathLike) -> Iterator[Iterator[tuple[int, list[str]]]]:
    """The rows that are not empty, with their line numbers: for each sheet, or under each separator."""
    grids: Any
    if existing_file(path).suffix.lower() in (".xlsx", ".xlsm"):
        grids = _sheets(path)
    elif existing_file(path).suffix.lower() in (".xls", ".ods", ".numbers"):
        raise SipredError(f"{path}: save this workbook as .xlsx or as CSV.")
    else:
        text = read_text(path)
        grids = (csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True) for separator in ",;\t|")
    for grid in grids:
        cleaned = ([_unquoted(cell.strip()) for cell in row] for row in grid)
        yield ((line, cells) for line, cells in enumerate(cleaned, start=1) if any(cells))


def _sheets(path: PathLike) -> list[list[list[str]]]:
    import openpyxl

    def text(cell: Any) -> str:
        if isinstance(cell.value, int | float) and "%" in cell.number_format:
            return f"{100 * cell.value:.12g}%"
        return "" if cell.value is None else str(cell.value)

    try:
        book = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise SipredError(f"{path} is not a whole Excel workbook: {error}.") from error
    return [[[text(cell) for cell in row] for row in sheet.iter_rows()] for sheet in book.worksheets]


def _frame(header: list[str], rows: Iterator[tuple[int, list[str]]]) -> pd.DataFrame:
    names = [name for name in header if name]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SipredError(f"the column {repeated[0]!r} appears twice; rename or remove one.")
    width = header.index(names[-1]) + 1
    records = {}
    for line, cells in rows:
        if any(cells[width:]):
            raise SipredError(f"line {line} has more cells than the header; quote any cell that holds the separator.")
        if [column_name(cell) for cell in cells[:width]] != header[:width]:  # Joined files repeat their header.
            records[line] = [cell for name, cell in itertools.zip_longest(header, cells, fillvalue="") if name]
    if not records:
        raise SipredError("there are no rows under the header.")
    return pd.DataFrame(list(records.values()), index=list(records), columns=names, dtype=object)


def parse_number(text: str, unit: str = "") -> float:
    """A number with a decimal point or comma and, if given, an optional ``unit`` pattern. A blank is NaN."""
    if text.strip().lower() in BLANKS:
        return math.nan
    bare = re.sub(rf"\s*({unit})$", "", text.strip(), flags=re.IGNORECASE).replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(bare) or not math.isfinite(value := float(bare.replace(",", "."))):
        raise SipredError(f"{text!r} is not a number.")
    return value


def numbers(table: pd.DataFrame, column: str, unit: str = "") -> pd.Series:
    """A column as floats, or an error that names the line."""
    if pd.api.types.is_numeric_dtype(table[column]):
        return table[column].astype(float)
    texts, values = table[column].fillna("").astype(str), {}
    for line, text in texts.drop_duplicates().items():
        with concerning(f"line {line}, column {column!r}"):
            values[text] = parse_number(text, unit)
    return texts.map(values).astype(float)


def _quoted(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which ``read_table`` takes off."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def _unquoted(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def as_csv(table: pd.DataFrame) -> str:
    return table.map(_quoted).to_csv(index=False, header=[_quoted(name) for name in table.columns], lineterminator="\n")


def write_table(path: PathLike, table: pd.DataFrame) -> None:
    write_text(path, as_csv(table))
