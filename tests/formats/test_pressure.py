import contextlib
import io
import json
import re

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tread.formats.errors import TreadError
from tread.formats.pressure import read_export
from tread.workflows.measure import read_pressure

NOVEL = (
    "scanning rate [Hz]: 50\npressure values in kPa\ntime[secs] {}\n0.02 1 2 3 4\n0.04 5 6 7 8\n"
)
EMED = "Time/picture:20.0 ms\nSensor size: 0.5x0.7 cm\nPict-No.: 1\n\t1\t2\tForce\n{}\nForce\t0\n"
XSENSOR = (
    "FRAME,1\nTime, 08:00:00.{}\nSENSOR,L\nRows,2\nSensel Width (cm),0.5\nSensel Height (cm),0.7\n"
    "SENSELS,,\n{}\n"
)
# Each holds the readings 1 to 8, in two frames at 50 Hz.
EXPORTS = {
    "emed": EMED.format("1\t1\t2\t0\n2\t3\t4\t0") + EMED.format("1\t5\t6\t0\n2\t7\t8\t0"),
    "pedar": "sensor type: y\n" + NOVEL.format("1 2 1 2"),
    "pliance": "mat type s\n" + NOVEL.format("1 2 5 6") + "corner[cm]\nx[0] 0 .5 0 .5\n"
    "y[0] 1.4 1.4 .7 .7\nx[2] .5 1 .5 1\ny[2] .7 .7 0 0\n",
    "tekscan": "DATA_TYPE MOVIE\nROWS 2\nROW_SPACING 0.7 centimeters\nCOL_SPACING 5 mm\n"
    "SECONDS_PER_FRAME 0.02\nUNITS KPa\nASCII_DATA @@\n"
    "Frame 1\n1,2,B\n3,4,B\nFrame 2\n5,6,B\n7,8,B\n@@",
    "xsensor": "Units:,kPa\n" + XSENSOR.format("00", "1,2\n3,4") + XSENSOR.format("02", "5,6\n7,8"),
    "stappone": "sole_id,timestamp,pressure_1,pressure_2,pressure_3,pressure_4\n"
    "1,0,1,2,3,4\n1,20,5,6,7,8",
}
FILES = (
    "emed.lst footscan.xls pliance.asc tekscan_fscan.asf tekscan_iscan.csv pedar.asc xsensor.csv"
)


@pytest.mark.parametrize("device", EXPORTS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_small_exports(device, newline):
    found = read_export(EXPORTS[device].replace("\n", newline).encode())
    by_frame = found.readings.swapaxes(0, 1)
    assert by_frame[~np.isnan(by_frame)].tolist() == list(range(1, 9))
    assert (found.device, len(by_frame), found.rate_hz) == (device, 2, pytest.approx(50))
    assert found.cell_mm == (None if device in ("pedar", "stappone") else (7, 5))


def as_workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([float(c) if re.fullmatch(r"[\d.]+", c) else c for c in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_text(rows, separator, mark=".", quote=""):
    rows = [[quote + re.sub(r"\.(?=\d)", mark, c) + quote for c in row] for row in rows]
    return "\r\n".join(map(separator.join, rows))


SAVED = {
    "semicolons": lambda rows, _: as_text(rows, ";", ",").encode("utf-8-sig"),
    "utf-16": lambda rows, _: as_text(rows, "\t", ",").encode("utf-16"),
    "quotes": lambda rows, own: as_text(rows, own, quote='"').encode(),
    "title": lambda rows, own: as_text([["Walk 1"], [], *rows, ["", ""]], own).encode(),
    "workbook": lambda rows, _: as_workbook(rows),
}


@pytest.mark.parametrize("device", EXPORTS)
@pytest.mark.parametrize("form", SAVED)
def test_exports_that_a_spreadsheet_saved_again(device, form):
    text = re.sub(r"\b([37])(?=[ ,\t][48]\b)", r"\1.5", EXPORTS[device]).replace(" .", " 0.")
    own = "," if "," in text else "\t"
    clean = read_export(text.encode())
    found = read_export(SAVED[form]([line.split(own) for line in text.split("\n")], own))
    assert 3.5 in clean.readings
    assert found.to_xarray().identical(clean.to_xarray())


def test_the_header_of_stappone_in_capitals():
    assert read_export(EXPORTS["stappone"].upper().replace(",", " , ").encode()).rate_hz == 50


def test_decimal_commas_between_commas_are_no_further_cells():
    text = EXPORTS["tekscan"].replace("ROWS 2", "ROWS 2\nCOLS 1").replace(",B", "")
    with pytest.raises(TreadError, match="differ in their columns"):
        read_export(text.encode())


@pytest.mark.parametrize("name", [*FILES.split(), "stappone.csv"])
def test_real_exports_give_the_expected_values(data, name):
    folder = data("pressure-formats")
    found = read_pressure(folder / name)
    by_time = found["reading"].transpose("time", ...).values.reshape(found.sizes["time"], -1)
    measured = {
        "frames": found.sizes["time"],
        "rows": found.sizes.get("row"),
        "columns": found.sizes.get("column"),
        "sensors": found.sizes["sensor"],
        "active_cells": np.isfinite(by_time[0]).sum(),
        **{key: found.attrs.get(key) for key in ("cell_height_mm", "cell_width_mm", "rate_hz")},
        "file_unit": found["reading"].units,
        "peak_in_file_unit": np.nanmax(by_time),
        "peak_kpa": float(found["pressure"].max()) if "pressure" in found else None,
        "peak_frame": np.nanmax(by_time, axis=1).argmax(),
        "peak_force_n": float(found["force"].sum("sensor").max()) if "force" in found else None,
    }
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert measured == {
        key: pytest.approx(value, 3e-4) if isinstance(value, float) else value
        for key, value in expected.items()
    }


def read_or_refuse(content):
    with contextlib.suppress(TreadError):
        if found := read_export(content):
            assert found.readings.ndim == 4
            assert np.isfinite(found.readings).any() and not np.isinf(found.readings).any()
            assert found.to_xarray()["reading"].size == found.readings.size


JUNK = [b"", b"0", b"-1", b"nan", b"inf", b"1e999", b"1e-9", b"99999999999", b"\n", b",", b"\xff"]


@pytest.mark.filterwarnings("error")
@settings(max_examples=400)
@given(
    st.sampled_from(list(EXPORTS.values())),
    st.lists(st.tuples(st.integers(0, 330), st.integers(0, 9), st.sampled_from(JUNK)), max_size=3),
)
def test_damaged_text_is_read_or_refused(text, edits):
    content = text.encode()
    for at, length, junk in edits:
        at %= len(content)
        content = content[:at] + junk + content[at + length :]
    read_or_refuse(content)


@pytest.mark.parametrize("name", FILES.split())
def test_real_exports_cut_short_are_read_or_refused(data, name):
    content = (data("pressure-formats") / name).read_bytes()
    for length in (600, 5000, 20_001):
        read_or_refuse(content[:length])


@pytest.mark.parametrize(
    ("device", "old", "new"),
    [("tekscan", "\n@@", ""), ("emed", "20.0 ms", "0 ms"), ("pliance", "x[0] 0 ", "x[0] 9e8 ")],
)
def test_damage_is_named(device, old, new):
    with pytest.raises(TreadError, match=f"This {device} export is damaged"):
        read_export(EXPORTS[device].replace(old, new).encode())
