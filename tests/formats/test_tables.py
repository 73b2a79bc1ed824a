import csv
import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from tread.formats import table_files
from tread.formats.errors import TreadError
from tread.formats.tables import find_column, iter_table, read_table, table_columns, write_table

CLEAN = "id,score,date,note\n036,0.5,2018-01-31,Müller €\nNA,-12.25,2018-02-01,\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["036", "NA"],
        "score": [0.5, -12.25],
        "date": np.array(["2018-01-31", "2018-02-01"], "M8[s]"),
        "note": ["Müller €", None],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(source, **options):
    return read_table(source, required=["id"], numbers=["score"], dates=["date"], **options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


FORMS = {
    "clean": CLEAN,
    "semicolons": GERMAN,
    "semicolons with points": CLEAN.replace(",", ";"),
    "tabs": GERMAN.replace(";", "\t"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "title": "Scores, as of May\n\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n \n\n,\n"),
    "header": CLEAN.replace("id,score,date", " ID , Score,DATE "),
    "spaces": CLEAN.replace(",", " , "),
    "closing commas": CLEAN.replace("\n", ",\n"),
    "closing commas below the header": CLEAN.replace("\n", ",\n").replace("note,", "note"),
    "spaces before quotes": 'id, "score", "date", "note"\n036, "0.5", 2018-01-31, "Müller €"\n'
    '"NA", -12.25, "2018-02-01", ""\n',
    "header again": CLEAN.replace("NA,", "id,score,date,note\nNA,"),
    "totals above empty rows": CLEAN + "Total,-11.75,,\n,,,\n",
    "no last line end": CLEAN.rstrip(),
    "R": '"","id","score","date","note"\n"1","036",0.5,2018-01-31,"Müller €"\n'
    '"2","NA",-12.25,2018-02-01,NA\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(saved, form):
    assert_frame_equal(read(saved(FORMS[form])), EXPECTED)


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About", "this study"])
    sheet = book.create_sheet()
    for row in (
        ["Scores"],
        [],
        ["ID", "Score", "Date", "note"],
        ["036", 0.5, datetime.date(2018, 1, 31), "Müller €"],
        [],
        ["NA", -12.25, datetime.datetime(2018, 2, 1, 9, 30)],
    ):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert_frame_equal(read(tmp_path / "book.xlsx"), EXPECTED)
    sheet["XFD1000000"] = "stray"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(TreadError, match="spans over"):
        read(tmp_path / "book.xlsx")


def test_a_frame_is_left_alone_and_its_number_ids_become_text():
    frame = pd.DataFrame({"ID": [36.0, None], "Score": ["1,5", "2"], "x": [1, 2]}, index=["a", "b"])
    before = frame.copy()
    table = read(frame)
    assert table.fillna("-").to_dict("list") == {"id": ["36", "-"], "score": [1.5, 2], "x": [1, 2]}
    assert_frame_equal(frame, before)


def test_a_known_word_among_the_values_is_no_header(saved):
    assert len(read_table(saved("name,unit\nmass,kg\nscore,none\n"), optional=["score"])) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table"),
        ("name,score\na,1\n", "no column 'id'; the header has: name, score"),
        ("id,ID\na,b\n", "two columns"),
        ("id,score\na,1\nb,2\nc\n", "the row 'c' has 1 cells"),
        ("id,score\na,1,5\nb,2,5\n", "rows have 3 cells"),
        ('id,note\na,"open\nb,swallowed\n', "never closes"),
        ("id,score\na,1\nb,high\n", "'high' in column 'score', data row 2"),
        ("id;score\na;1.200\n", "thousands mark"),
        ("id,date\na,03/04/2024\n", "day or the month"),
        (gzip.compress(CLEAN.encode())[:-20], "damaged"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "workbook cannot be read"),
        pytest.param("id\n" + "x" * 2**21, "a line has over", id="long"),
        pytest.param("id" + ",x" * 2001, "over 2,000 columns", id="wide"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(saved, content, cause):
    with pytest.raises(TreadError, match=rf"table\.csv: .*{cause}"):
        read(saved(content))


def test_blocks_join_up_even_where_a_cell_holds_line_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "BLOCK_CHARACTERS", 500)
    frame = pd.DataFrame({"id": [f'{i // 9:03}\n"a",\nb' for i in range(300)], "score": 0.25})
    write_table(frame, tmp_path / "t.csv")
    assert len(list(iter_table(tmp_path / "t.csv"))) > 5
    assert_frame_equal(read(tmp_path / "t.csv"), frame)
    assert_frame_equal(read(tmp_path / "t.csv", categorical=True), frame.astype({"id": "category"}))


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet"])
def test_writing_blocks_and_reading_some_columns(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    write_table((EXPECTED[i : i + 1].astype({"note": "category"}) for i in (1, 0)), path)
    assert_frame_equal(read(path), EXPECTED[::-1].reset_index(drop=True))
    assert table_columns(path, known=["ID"]) == ["ID", "score", "date", "note"]
    assert read_table(path, columns=["NOTE", "absent"]).shape == (2, 1)
    write_table(EXPECTED[:0], path)
    assert read(path).shape == (0, 4)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def blocks():
        yield EXPECTED
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(blocks(), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(TreadError, match="suffix"):
        write_table(EXPECTED, tmp_path / "t.docx")


words = st.text("=+-@'\",;|\t\n 01.aNAéØ¤砾", min_size=1).map(str.strip).filter(bool)
words = words.filter(lambda word: "  " not in word)  # in a label, these are one space


@given(st.lists(st.tuples(words, st.floats(allow_nan=False)), min_size=1, max_size=6))
def test_written_text_is_no_formula_and_comes_back_the_same(saved, rows):
    frame = pd.DataFrame([*rows, ("=1+1", -1.0), ("a;=1+1;", 0.0)], columns=["@id", "score"])
    path = saved("")
    write_table(frame, path)
    with path.open(newline="", encoding="utf-8") as file:
        for text, _ in csv.reader(file):
            assert text[0] not in "=+-@" or np.isfinite(float(text))
    for separator in ";\t":  # as a spreadsheet opens it that expects these
        with path.open(newline="", encoding="utf-8") as file:
            for row in csv.reader(file, delimiter=separator):
                assert not any(cell.startswith(("=", "@")) for cell in row)
    assert_frame_equal(read_table(path, numbers=["score"]), frame, check_exact=True)


@given(st.lists(st.sampled_from([*'",;\t\n\r\0 1é', "id", "score", "date"])), st.binary(max_size=4))
def test_no_file_gives_a_traceback(saved, pieces, noise):
    try:
        assert "id" in read(saved(b"id" + "".join(pieces).encode() + noise))
    except TreadError as error:
        assert "table.csv" in str(error)


def test_find_column_prefers_the_exact_spelling():
    assert find_column(["Load Kg", "model"], "load_kg") == "Load Kg"
    assert find_column(["MODEL", "model"], "model") == "model"
    assert find_column(["model"], "foot") is None


def test_labels_that_look_alike_are_one_but_file_names_stay_exact(tmp_path):
    spellings = ["Zo\xeb 1", "Zoe\u0308 1", "Zo\xeb\xa01", "Zo\xeb  1", "\u200bZo\xeb 1"]
    rows = "".join(f"{name},{name}\n" for name in spellings)
    (tmp_path / "t.csv").write_text(f"item_a,source_a\n{rows}", "utf-8")
    table = read_table(tmp_path / "t.csv", required=["item_a", "source_a"], categorical=True)
    assert set(table["source_a"]) == {"Zo\xeb 1"} and table["item_a"].tolist() == spellings


@pytest.mark.parametrize(("last", "ranks"), [("Total,3,", [1, 2]), ("total,3,c", [1, 2, 3])])
def test_a_row_of_totals_is_no_data(tmp_path, last, ranks):
    (tmp_path / "t.csv").write_text(f"query,rank,item\nq,1,a\nq,2,b\n{last}\n")
    assert read_table(tmp_path / "t.csv", numbers=["rank"])["rank"].tolist() == ranks


@pytest.mark.parametrize(("last", "ids"), [("Total,3.5", "a b"), ("total,7", "a b total")])
def test_a_full_row_of_totals_must_add_up(saved, last, ids):
    table = read(saved(f"id,score\na,1\nid,score\nb,2.5\n{last}\n"), categorical=True)
    assert list(table["id"]) == list(table["id"].cat.categories) == ids.split()


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_empty_rows_are_left_out_where_only_some_columns_are_read(saved, tmp_path):
    rows = [["id", "score"], ["a", 1], [], ["b"], ["c", 2]]
    for path in saved("id,score\na,1\n,\nb,\nc,2\n,\n"), workbook(tmp_path / "t.xlsx", rows):
        scores = read_table(path, columns=[], numbers=["score"])["score"]
        np.testing.assert_array_equal(scores, [1, np.nan, 2])


@pytest.mark.parametrize(
    ("separator", "cells", "read_as"),
    [
        (";", ["7,5", "XL", "1,2,3", "10"], ["7.5", "XL", "1,2,3", "10"]),
        (";", ["5,080"], ["5.080"]),
        (";", ["1.200", "0,5", "1.200,5"], ["1200", "0.5", "1200.5"]),
        (";", ["1.200", "a, b"], ["1.200", "a, b"]),
        ("\t", ["1,200", "0,5"], ["1.200", "0.5"]),
        ("\t", ["1,200", "300"], ["1,200", "300"]),
    ],
)
def test_covariates_get_decimal_points_but_names_stay(saved, separator, cells, read_as):
    rows = [["file", "source", "size"], *([cell] * 3 for cell in cells)]
    table = read_table(saved("\n".join(map(separator.join, rows))), required=["size"])
    assert table.to_dict("list") == {"file": cells, "source": cells, "size": read_as}


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_our_own_labels_keep_their_commas(tmp_path, suffix):
    frame = pd.DataFrame({"id": ["a", "b"], "toes": ["1,2", 'x, "y"']})
    write_table(frame, tmp_path / f"t{suffix}")
    assert_frame_equal(read(tmp_path / f"t{suffix}"), frame)


def test_our_table_saved_again_as_a_workbook_loses_its_apostrophes(tmp_path):
    frame = pd.DataFrame({"id": ["-a.png"], "@note": ["=b"]})
    write_table(frame, tmp_path / "t.csv")
    rows = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert_frame_equal(read(workbook(tmp_path / "t.xlsx", rows)), frame)
