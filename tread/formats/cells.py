"""A column as text, numbers or dates, however people spelled them, and never by a guess."""

import datetime
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tread.formats.errors import TreadError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".")
"""What stands for no number or no date. As a label, each of these but the first is a label."""

_FORMULA = r"""['"\s]*[=+@-]"""
"""How text starts that a spreadsheet would run, or that looks like such text made safe."""

# A spreadsheet that expects another separator ignores our quotes, and starts cells within text.
_BREAK, _INNER_FORMULA = r"[;\t\r\n]", r"""['"]*[=+@-]"""

PLAIN_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"


def escaped(text: pa.Array) -> pa.Array:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula."""
    safe = pc.replace_substring_regex(text, f"({_BREAK})({_INNER_FORMULA})", r"\1'\2")
    safe = pc.replace_substring_regex(safe, f"^({_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(text, f"^{PLAIN_NUMBER}$"), text, safe)


def unescaped(text: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring(text, "'")).as_py():
        return text
    text = pc.replace_substring_regex(text, f"^'({_FORMULA})", r"\1")
    return pc.replace_substring_regex(text, f"({_BREAK})'({_INNER_FORMULA})", r"\1\2")


def as_text(
    column: pd.Series,
    *,
    categorical: bool = False,
    unescape: bool = False,
    label: bool = False,
    commas: bool = False,
    semicolons: bool = False,
) -> pd.Series:
    """Trimmed text, with NA for an empty cell. The number 36.0 is ``36``, as a sheet shows it.

    `unescape` takes off the apostrophe that `write_table` puts before a would-be formula.
    A `label` gets one spelling for spaces and accents that look alike, or mates would be missed.
    With `commas`, ``7,5`` becomes ``7.5``; a lone ``1,200`` changes only with `semicolons`.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, values = pd.factorize(column if column.dtype != object else column.map(cell_text))
    spelled = values if isinstance(values.dtype, pd.StringDtype) else map(cell_text, values)
    text = pc.utf8_trim_whitespace(pa.array(pd.Series(spelled, dtype="str"), pa.large_string()))
    if label and pc.any(pc.match_substring_regex(text, r"[^ -~]|  ")).as_py():
        plain = text.to_pandas().str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(pa.array(plain), r"\pZ+", " "))
    if unescape:
        text = unescaped(text)
    if commas and pc.any(pc.match_substring(text, ",")).as_py():
        text = _with_points(text, semicolons)
    recoded, labels = pc.if_else(pc.equal(text, ""), None, text).to_pandas().factorize()
    codes = np.append(recoded, -1).astype(np.int32)[codes]
    result = pd.Series(pd.Categorical.from_codes(codes, labels), column.index, name=column.name)
    return result if categorical else result.astype("str")


def _with_points(text: pa.Array, semicolons: bool) -> pa.Array:
    def fits(pattern: str) -> pa.Array:
        return pc.match_substring_regex(text, f"^[+-]?(?:{pattern})$")

    grouped = r"[1-9]\d{0,2}(?:\.\d{3})+"
    decimal = fits(rf"(?:\d+|{grouped}),\d+(?:[eE][+-]?\d+)?")
    sure = decimal if semicolons else pc.and_not(decimal, fits(r"[1-9]\d{0,2},\d{3}"))
    if not pc.any(sure).as_py():
        return text
    pointed = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    return pc.if_else(pc.or_(decimal, fits(grouped)), pointed, text)


def as_paths(files: pd.Series) -> pd.Series:
    """What all spellings of one path share, on Windows too."""
    return files.astype("str").str.replace("\\", "/").str.removeprefix("./")


def cell_text(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        number = float(value)
        if number.is_integer() and abs(number) < 1e16:
            return str(int(number))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def is_missing(text: pd.Series) -> pd.Series:
    return text.isna() | text.str.lower().isin(MISSING)


def as_numbers(
    column: pd.Series, where: object, *, semicolons: bool = False, strict: bool = True
) -> pd.Series:
    """Floats, from decimal points or decimal commas. `where` names the table in a message.

    A column whose only marks could as well group thousands (``1,200``) is refused. The exceptions
    are the usual ones: a point is decimal, but in a file with `semicolons` a comma is. Unless
    `strict`, a cell that is no number becomes NaN.
    """
    if pd.api.types.is_float_dtype(column) and isinstance(column.dtype, np.dtype):
        return column
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column if isinstance(column.dtype, pd.StringDtype) else as_text(column)
    if not (semicolons and text.str.contains(".", regex=False).any()):
        cells = pa.array(text.str.replace(",", ".") if semicolons else text)
        with suppress(pa.ArrowInvalid):  # nearly every large table ends here
            plain = pc.if_else(pc.equal(cells, "NA"), None, cells).cast(pa.float64())
            return pd.Series(plain.to_numpy(zero_copy_only=False), column.index, name=column.name)
    return _spelled_numbers(column, text, where, semicolons, strict)


def _spelled_numbers(
    column: pd.Series, text: pd.Series, where: object, semicolons: bool, strict: bool
) -> pd.Series:
    text = text.str.strip().str.lower().str.replace("−", "-")
    text = text.mask(text.isin(MISSING))
    grouped = text.str.fullmatch("[+-]?[1-9]\\d{0,2}(?:[ '’\u00a0\u202f]\\d{3})+(?:[.,]\\d*)?")
    if grouped.any():
        text = text.mask(grouped, text.str.replace(r"[^\d.,+-]", "", regex=True))

    def read(decimal: str, thousands: str) -> pd.Series:
        is_grouped = text.str.fullmatch(
            rf"[+-]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d*)?"
        )
        digits = text.mask(text.str.contains(thousands, regex=False) & ~is_grouped)
        digits = digits.str.replace(thousands, "").str.replace(decimal, ".")
        return (
            digits.where(digits.str.fullmatch(PLAIN_NUMBER))
            .astype("float64[pyarrow]")
            .astype(float)
        )

    point, comma = read(".", ","), read(",", ".")
    if strict:
        unread = text.notna() & point.isna() & comma.isna()
        _refuse(column, unread, where, "is not a number. Correct it, or leave the cell empty")
    only_point, only_comma = point.notna() & comma.isna(), comma.notna() & point.isna()
    if only_point.any() != only_comma.any():
        return point if only_point.any() else comma
    doubtful = point.notna() & comma.notna() & (point != comma)
    if not only_point.any():
        doubtful &= text.str.contains("." if semicolons else ",", regex=False)
    _refuse(
        column,
        doubtful,
        where,
        "could have a decimal mark or a thousands mark. Write numbers without thousands marks, "
        "in a comma-separated file with decimal points",
    )
    return comma.fillna(point) if semicolons else point.fillna(comma)


def as_dates(column: pd.Series, where: object, *, strict: bool = True) -> pd.Series:
    """Calendar days, without the time. `where` names the table in a message.

    The whole column decides whether 03/04/2024 has the day or the month first; if it cannot, it is
    refused. Unless `strict`, a cell that is no date becomes NaT.
    """
    text = as_text(column, categorical=True)
    spellings = [*text.cat.categories, ""]
    day_first, month_first = (
        pd.Series(
            np.array([_day(spelling, order) for spelling in spellings], "M8[s]")[text.cat.codes],
            column.index,
            name=column.name,
        )
        for order in ("%d %m", "%m %d")
    )
    if strict:
        unread = day_first.isna() & month_first.isna() & ~is_missing(text.astype("str"))
        _refuse(column, unread, where, "is not a date. Write it as year-month-day: 2024-03-31")
    only_day = (day_first.notna() & month_first.isna()).any()
    only_month = (month_first.notna() & day_first.isna()).any()
    if only_day != only_month:
        return day_first if only_day else month_first
    _refuse(
        column,
        day_first.notna() & month_first.notna() & (day_first != month_first),
        where,
        "could have the day or the month first. Write dates as year-month-day: 2024-03-31",
    )
    return day_first.fillna(month_first)


def _day(spelling: str, order: str) -> datetime.datetime | None:
    if re.fullmatch(r"[3-6]\d{4}(\.\d+)?", spelling):  # a spreadsheet's count of days
        return datetime.datetime(1899, 12, 30) + datetime.timedelta(int(float(spelling)))
    date = re.sub(r"(?i)[t ,]+\d{1,2}:\d\d.*|(?<=\d)(st|nd|rd|th)\b", "", spelling[:80])
    words = re.sub(r"(?i)\bsept\b", "Sep", re.sub(r"[\s,./-]+", " ", date)).strip()
    if re.fullmatch(r"\d{8}", words):
        words = f"{words[:4]} {words[4:6]} {words[6:]}"
    if re.fullmatch(r"\d+\. ?\d+\. ?\d{4}", date):  # nobody puts the month first with points
        order = "%d %m"
    forms = ["%Y %m %d", "%Y %b %d", "%A %B %d %Y", "%A %d %B %Y", "%a %b %d %Y", "%a %d %b %Y"]
    for start in (order, "%d %b", "%d %B", "%b %d", "%B %d"):
        forms += [f"{start} %Y", f"{start} %y"]
    if re.fullmatch(r"\d\d-\d\d-\d\d", date):  # the year could be at either end
        return None
    for form in forms:
        try:
            return datetime.datetime.strptime(words, form)
        except ValueError:
            continue
    return None


def _refuse(column: pd.Series, bad: pd.Series, where: object, complaint: str) -> None:
    if bad.any():
        first = int(bad.to_numpy().argmax())
        row = column.index[first] + 1 if column.index.dtype.kind == "i" else first + 1
        raise TreadError(
            f"{where}: {str(column.iloc[first])[:60]!r} in column {column.name!r}, data row {row}, "
            f"{complaint}."
        )
