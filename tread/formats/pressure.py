"""The exports of pressure plates, mats and insoles, each known by its content."""

import codecs
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tread.formats.errors import TreadError

if TYPE_CHECKING:
    import xarray as xr

MAX_BYTES = 256 << 20
MAX_VALUES = 100_000_000
_WORKBOOKS = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_KPA = {"kpa": 1, "mpa": 1e3, "n/cm2": 10, "mmhg": 0.133322, "psi": 6.894757, "kg/cm2": 98.0665}
_MM = {"mm": 1, "millimeters": 1, "cm": 10, "centimeters": 10, "in": 25.4, "inches": 25.4}


@dataclass(frozen=True)
class Recording:
    """Readings by sensor, frame, row and column, in the file's unit; NaN where there is no cell.

    Where the file does not place its cells, `cell_mm` is None and they all lie in one row.
    """

    device: str
    readings: np.ndarray
    unit: str
    cell_mm: tuple[float, float] | None  # height and width
    rate_hz: float | None  # None for a single image

    @property
    def kpa(self) -> np.ndarray | None:
        """None if the device was not calibrated."""
        if self.unit == "N" and self.cell_mm:
            return self.readings * (1000 / (self.cell_mm[0] * self.cell_mm[1]))
        factor = _KPA.get(self.unit.lower())
        return None if factor is None else self.readings * factor

    def to_xarray(self) -> "xr.Dataset":
        """`reading` and, where the file tells enough, `pressure` and `force`, each with `units`."""
        import xarray as xr

        dims, kpa = ("sensor", "time", "row", "column"), self.kpa
        found = xr.Dataset({"reading": (dims, self.readings, {"units": self.unit})})
        found.attrs["device"] = self.device
        if kpa is not None:
            found["pressure"] = (dims, kpa, {"units": "kPa"})
        if self.rate_hz:
            seconds = np.arange(found.sizes["time"]) / self.rate_hz
            found.coords["time"] = ("time", seconds, {"units": "s"})
            found.attrs["rate_hz"] = self.rate_hz
        if self.cell_mm is None:
            return found.squeeze("row").rename(column="cell")
        found.attrs.update(cell_height_mm=self.cell_mm[0], cell_width_mm=self.cell_mm[1])
        for dim, mm in zip(dims[2:], self.cell_mm, strict=True):
            found.coords[dim] = (dim, np.arange(found.sizes[dim]) * mm, {"units": "mm"})
        if kpa is not None:
            newtons = np.nansum(kpa, axis=(2, 3), dtype=float) * np.prod(self.cell_mm) / 1000
            found["force"] = (dims[:2], newtons, {"units": "N"})
        return found


def device_of(data: bytes) -> str | None:
    """The device whose exports start like this. Any workbook is taken for footscan's."""
    if data.startswith(_WORKBOOKS):
        return "footscan"
    start = "\n".join(_lines(_text(data[:2000])))
    return next((name for name, (mark, _) in _READERS.items() if re.search(mark, start)), None)


def read_export(data: bytes) -> Recording | None:
    """Read a device's export. Gives None if `data` is none that is known."""
    if (device := device_of(data)) is None:
        return None
    if len(data) > MAX_BYTES:
        raise TreadError(f"The export has over {MAX_BYTES >> 20} MiB. Export fewer frames.")
    try:
        text = _sheet(data) if data.startswith(_WORKBOOKS) else _text(data)
        device = device_of(text[:2000].encode()) or device
        with np.errstate(all="raise", under="ignore"):
            found = _READERS[device][1](text)
        sizes = [*(found.cell_mm or ()), *([] if found.rate_hz is None else [found.rate_hz])]
        if not all(1e-3 < size < 1e5 for size in sizes):
            raise ValueError("its cell size or frame rate is impossible")
        if np.isnan(found.readings).all() or np.nanmax(np.abs(found.readings)) > 1e9:
            raise ValueError("it holds no readings, or impossible ones")
    except TreadError:
        raise
    except (ValueError, LookupError, ArithmeticError) as error:
        raise TreadError(
            f"This {device} export is damaged or cut short ({str(error)[:100]}). Export it again."
        ) from error
    return found


def _text(data: bytes) -> str:
    """Only ASCII matters here."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", "replace")


def _sheet(data: bytes) -> str:
    """A workbook's first sheet, as text with tabs."""
    from python_calamine import CalamineWorkbook

    from tread.formats.cells import cell_text
    from tread.formats.table_files import check_workbook_size

    try:
        if data.startswith(b"PK"):
            check_workbook_size(zipfile.ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        cells = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    except (KeyboardInterrupt, SystemExit, TreadError):
        raise
    except BaseException as error:  # some damage makes its Rust code panic
        raise ValueError("the workbook does not open") from error
    return "\n".join("\t".join(map(cell_text, row)) for row in cells)


def _lines(text: str) -> list[str]:
    """The lines that hold something, without a spreadsheet's quotes."""
    lines = re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", text).replace('"', "").replace("\r", "\n")
    return [kept for line in lines.split("\n") if (kept := line.strip(" \t\f,;"))]


def _points(text: str) -> str:
    return re.sub(r",(?<=\d,)(?=\d)", ".", text)


def _spaced_lines(text: str) -> list[str]:
    """Lines of cells between spaces, where a comma can only be a decimal one."""
    return _lines(_points(text).replace(";", " "))


def _comma_lines(text: str) -> list[str]:
    """Lines of cells between commas, even if they were saved with semicolons or tabs."""
    lines = _lines(text)
    for line in lines:
        if found := re.match(r"[-\d.,B]+ *([;\t]) *[-\dB]", line):
            return [_points(each).replace(found[1], ",") for each in lines]
    return lines


def _field(lines: Sequence[str], pattern: str) -> str:
    for line in lines:
        if found := re.search(pattern, line):
            return found[1]
    raise ValueError("a line of its header is missing")


def _starting(lines: Sequence[str], word: str) -> list[int]:
    return [i for i, line in enumerate(lines) if line.startswith(word)]


def _grid(lines: Sequence[str], separator: str | None = None, rows: int = 0) -> np.ndarray:
    if not lines or len(lines) < rows:
        raise ValueError("a frame lacks rows")
    return np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)


def _check_columns(head: Sequence[str], name: str, frame: np.ndarray) -> None:
    """Decimal commas between commas would pass for twice as many cells."""
    if any(int(head[i].removeprefix(name)) != frame.shape[1] for i in _starting(head, name)):
        raise ValueError("its frames and its header differ in their columns")


def _blank(*shape: int) -> np.ndarray:
    if np.prod(shape, dtype=float) > MAX_VALUES:
        raise ValueError(f"it has over {MAX_VALUES:,} readings")
    return np.full(shape, np.nan)


def _sensors(recordings: Sequence[np.ndarray]) -> np.ndarray:
    """Stack sensors, which may differ in size and duration."""
    readings = _blank(len(recordings), *np.max([each.shape for each in recordings], axis=0))
    for padded, each in zip(readings, recordings, strict=True):
        padded[tuple(map(slice, each.shape))] = each
    return readings


def _emed(text: str) -> Recording:
    lines = _spaced_lines(text)
    width, height = _field(lines, r"^Sensor size:\s*(\S+) cm").split("x")
    starts, ends = _starting(lines, "Pict-No"), _starting(lines, "Force")
    # The first column numbers the rows, and the last is their force.
    frames = [_grid(lines[a + 2 : b])[:, 1:-1] for a, b in zip(starts, ends, strict=True)]
    rate = 1000 / float(_field(lines, r"Time/picture:\s*(\S+) ms"))
    cell = 10 * float(height), 10 * float(width)
    return Recording("emed", np.stack(frames)[None], "kPa", cell, rate)


def _novel_table(lines: Sequence[str]) -> tuple[list[str], np.ndarray, str, float]:
    """The cells' numbers, a row of readings for each frame, the unit and the rate."""
    start = _starting(lines, "time[secs]")[0]
    end = next((i for i in range(start + 1, len(lines)) if not lines[i][0].isdigit()), len(lines))
    cells, frames = lines[start].split()[1:], _grid(lines[start + 1 : end])[:, 1:]
    if frames.shape[1] != len(cells):
        raise ValueError("its frames and its header differ in their cells")
    rate = float(_field(lines, r"scanning rate \[Hz\]:\s*(\S+)"))
    return cells, frames, _field(lines, r"^pressure values in\s+(\S+)"), rate


def _pedar(text: str) -> Recording:
    cells, frames, unit, rate = _novel_table(_spaced_lines(text))
    insoles = np.split(frames[:, None], cells.count(cells[0]), axis=2)
    return Recording("pedar", np.stack(insoles), unit, None, rate)


def _pliance(text: str) -> Recording:
    lines = _spaced_lines(text)
    _, frames, unit, rate = _novel_table(lines)
    if not _starting(lines, "corner[cm]"):
        return Recording("pliance", frames[None, :, None], unit, None, rate)
    x0, y0, x2, y2 = (
        10 * _grid([lines[_starting(lines, name)[0]][4:]])[0]
        for name in ("x[0]", "y[0]", "x[2]", "y[2]")
    )
    height, width = (round(float(np.median(np.abs(side))), 3) for side in (y2 - y0, x2 - x0))
    rows = np.rint((y0.max() - y0) / height).astype(int)
    columns = np.rint((x0 - x0.min()) / width).astype(int)
    readings = _blank(1, len(frames), rows.max() + 1, columns.max() + 1)
    readings[0][:, rows, columns] = frames
    return Recording("pliance", readings, unit, (height, width), rate)


def _tekscan(text: str) -> Recording:
    lines = _comma_lines(text)
    start = _starting(lines, "ASCII_DATA")[0]
    head = list(map(_points, lines[:start]))
    body = [line.replace("B", "nan") for line in lines[start:]]

    def spacing_mm(axis: str) -> float:
        size, unit = _field(head, rf"^{axis}_SPACING (.+)").split()
        return float(size) * _MM[unit.lower()]

    rows = int(_field(head, r"^ROWS (\d+)"))
    frames = [_grid(body[i + 1 : i + 1 + rows], ",", rows) for i in _starting(body, "Frame")]
    _check_columns(head, "COLS ", frames[0])
    if body[-1] != "@@":
        raise ValueError("its closing @@ is missing")
    unit = _field(head, r"^UNITS (.+)").replace("KPa", "kPa")
    rate = 1 / float(_field(head, r"^SECONDS_PER_FRAME (\S+)"))
    cell = spacing_mm("ROW"), spacing_mm("COL")
    return Recording("tekscan", np.stack(frames)[None], unit, cell, rate)


def _xsensor(text: str) -> Recording:
    lines = _comma_lines(text)
    sensors: dict[str, list[np.ndarray]] = {}
    for start in _starting(lines, "SENSOR,"):  # later blocks, under GROUP, repeat these cells
        head = lines[start : start + 60]
        first = start + head.index("SENSELS") + 1
        rows = int(_field(head, r"^Rows,(\d+)"))
        sensors.setdefault(head[0], []).append(_grid(lines[first : first + rows], ",", rows))
        _check_columns(lines[start:first], "Columns,", sensors[head[0]][-1])
    clock = _grid([lines[i][5:] for i in _starting(lines, "Time,")], ":") @ [3600, 60, 1]
    rate = (len(clock) - 1) / float((clock[-1] - clock[0]) % 86400) if len(clock) > 1 else None
    height, width = (float(_field(lines, rf"^Sensel {s} \(cm\),(.+)")) for s in ("Height", "Width"))
    readings = np.stack([np.stack(frames) for frames in sensors.values()])
    unit = _field(lines, r"^Units:,(.+)")
    return Recording("xsensor", readings, unit, (10 * height, 10 * width), rate)


def _stappone(text: str) -> Recording:
    from tread.formats.table_files import name_key, read_numbers

    keys = "sole_id", "timestamp"
    found = read_numbers(
        text.encode(), keys, lambda n: name_key(n).startswith((*keys, "pressure_")), "The export"
    )
    columns = {name_key(name): values for name, values in found.items()}
    table = np.column_stack([*map(columns.pop, keys), *columns.values()])
    if np.isnan(table[:, :2]).any():
        raise ValueError("a row lacks its insole or its time")
    ids = np.unique(table[:, 0])
    if len(ids) > 2:
        raise ValueError("it names more than two insoles")
    soles = [table[table[:, 0] == sole] for sole in ids]
    rate = 1000 / float(np.median(np.diff(soles[0][:, 1]))) if len(soles[0]) > 1 else None
    return Recording("stappone", _sensors([s[:, None, 2:] for s in soles]), "raw", None, rate)


def _footscan(text: str) -> Recording:
    lines = _comma_lines(text)
    starts = [i for i, line in enumerate(lines) if line.endswith("foot data")]
    feet = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        foot = lines[start:end]
        rows = int(float(foot[foot.index("Rectangle height") + 1]))
        frames = [_grid(foot[i + 1 : i + 1 + rows], ",", rows) for i in _starting(foot, "Frame")]
        feet.append(np.stack(frames)[:, ::-1])  # rows are counted from the bottom
    rates = re.findall(r": ([\d.]+) Hertz", _field(lines, r"^Scanning speed(.+)"))
    # The file states neither its unit nor its cells' size. These are the footscan plates' own.
    return Recording("footscan", _sensors(feet), "N", (7.62, 5.08), max(map(float, rates)))


_READERS: dict[str, tuple[str, Callable[[str], Recording]]] = {
    "emed": (r"Time/picture:", _emed),
    "pliance": (r"(?m)^mat type", _pliance),
    "pedar": (r"(?m)^sensor type:", _pedar),
    "tekscan": (r"DATA_TYPE (MOVIE|FRAME)", _tekscan),
    "xsensor": (r"(?m)^Units:[,;\t]", _xsensor),
    "stappone": (r"(?i)sole[ _]id *[,;\t] *timestamp", _stappone),
    "footscan": (r"(?m)^Scanning speed", _footscan),
}
