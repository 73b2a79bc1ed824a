"""Profiles as tables, plain or gzipped: a column of positions and one of heights."""

import gzip
import io
import re
import zlib
from contextlib import suppress

import numpy as np

from tread.formats.errors import TreadError
from tread.formats.surfaces import MICROMETRES, Surface, micrometres

MAX_BYTES = 64 << 20  # unpacked
MAX_POINTS = 2_000_000
MIN_POINTS = 8
LENGTH_UM = (100, 100_000)  # of a mark; only one of m, mm and µm can put a length in this range
POSITIONS = ("x", "position", "distance")
HEIGHTS = ("height", "z", "depth", "value", "signature", "y")  # of several, the first is taken
_COLUMN = re.compile(r"([a-z]+)[\s_(\[]*([a-z]*)[)\]]?")


def read_profile(
    data: bytes, *, unit: str | None = None, spacing_um: float | None = None
) -> Surface:
    """One row of heights in µm. `spacing_um` serves where the table has no positions."""
    columns = _columns(_unpacked(data))
    x, x_unit = _find(columns, POSITIONS)
    height, height_unit = _find(columns, HEIGHTS)
    if height is None or (x is None and not spacing_um):
        raise TreadError(
            f"A profile needs the columns x_um and height_um; this has: {', '.join(columns)[:200]}."
            " Rename them, with the true unit (nm, um, mm or m)."
        )
    if x is None:
        x, x_unit = np.arange(len(height)) * float(spacing_um or 1), "um"
    placed = np.flatnonzero(np.isfinite(x))
    placed = placed[np.argsort(x[placed], kind="stable")]
    x, height = x[placed], np.where(abs(height[placed]) < 1e30, height[placed], np.nan)
    if np.isfinite(height).sum() < MIN_POINTS:
        raise TreadError(f"The profile has under {MIN_POINTS} heights. Export the whole mark.")
    if not (abs(x).max() < 1e30 and np.diff(x).min() > 1e-30):
        raise TreadError("Positions repeat or are absurd. Give one profile, with a row a position.")
    unit, notes = (unit, []) if unit else _unit(x[-1] - x[0], x_unit)
    height, spacing = _on_grid(x, height)
    height = height * micrometres(height_unit if height_unit not in ("", x_unit) else unit)
    spacing *= micrometres(unit)
    return Surface(height[None], spacing, spacing, unit, tuple(notes))


def _unpacked(data: bytes) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise TreadError("The gzip file is damaged or incomplete. Copy it again.") from error
    if len(data) > MAX_BYTES:
        raise TreadError(
            f"The profile has over {MAX_BYTES >> 20} MiB of text. Export fewer points."
        )
    return data


def _columns(data: bytes) -> dict[str, np.ndarray]:
    # The table reader takes as long as a thousand comparisons, so plain numbers go around it.
    header, _, body = data.partition(b"\n")
    if re.fullmatch(rb"[a-z_]+,[a-z_]+\r?", header) and re.match(rb"[-\d]", body):
        with suppress(ValueError):
            numbers = np.loadtxt(io.BytesIO(body), delimiter=",", ndmin=2, comments=None).T
            return dict(zip(header.decode().strip().split(","), numbers, strict=True))

    from tread.formats.table_files import name_key, read_numbers

    units = [
        form.format(unit) for form in ("_{}", "_({})", "_[{}]") for unit in (*MICROMETRES, "µm")
    ]
    known = {name_key(name + unit) for name in POSITIONS + HEIGHTS for unit in ("", *units)}
    return read_numbers(data, known, lambda n: _parsed(n)[0] in POSITIONS + HEIGHTS, "The profile")


def _parsed(column: str) -> tuple[str, str]:
    """The quantity and its unit, from a name such as ``height_um`` or ``X (µm)``."""
    match = _COLUMN.fullmatch(re.sub("[µμ]m|microns?", "um", column.strip().lower()))
    return (match[1], match[2]) if match and match[2] in ("", *MICROMETRES) else ("", "")


def _find(columns: dict[str, np.ndarray], names: tuple[str, ...]) -> tuple[np.ndarray | None, str]:
    parsed = [(*_parsed(column), values) for column, values in columns.items()]
    for name in names:
        for quantity, unit, values in parsed:
            if quantity == name:
                return (-values if name == "depth" else values), unit
    return None, ""


def _unit(length: float, stated: str) -> tuple[str, list[str]]:
    low, high = LENGTH_UM
    if stated and low / 2 <= length * MICROMETRES[stated] < 2 * high:
        return stated, []
    for unit in ("m", "mm", "um"):
        if low <= length * MICROMETRES[unit] < high:
            cause = f"A mark cannot be {length:g} {stated} long" if stated else "No unit is given"
            return unit, [f"{cause}: lengths are read as {unit}."]
    raise TreadError(
        f"The profile is {length:g} {stated or 'units'} long, and a mark measures 0.1 to 100 mm. "
        "Name the true unit in the header, as in x_nm."
    )


def _on_grid(x: np.ndarray, height: np.ndarray) -> tuple[np.ndarray, float]:
    """Rows that are left out become missing points, and uneven positions are evened out."""
    gaps = np.diff(x)
    usual = np.quantile(gaps, 0.5, method="lower")
    usual = gaps[gaps < 1.5 * usual].mean()  # the median alone would keep the rounding of x
    if (x[-1] - x[0]) / usual > MAX_POINTS:
        raise TreadError(f"The profile spans over {MAX_POINTS:,} points. Check its positions.")
    grid, spacing = np.linspace(x[0], x[-1], round((x[-1] - x[0]) / usual) + 1, retstep=True)
    if len(grid) == len(x) and abs(grid - x).max() < spacing / 4:
        return height, float(spacing)
    after = np.searchsorted(x, grid).clip(1, len(x) - 1)
    away = np.minimum(x[after] - grid, grid - x[after - 1])
    return np.where(away < 0.75 * spacing, np.interp(grid, x, height), np.nan), float(spacing)
