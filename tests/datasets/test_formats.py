import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from contextlib import suppress

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench import _limits as limits
from bench._errors import InputError

FRAME = pd.DataFrame(
    {
        "size": [5.1, None, 3.0, 1e-7, 2.5, 4.0],
        "colour": ["dark red", "None", None, "it's, blue", "None", "None"],
        "member": [True, False] * 3,
        "class": [1, 2, 10] * 2,
    }
)
CSV = FRAME.to_csv(index=False).encode()
ARFF = """% A comment, with 'a quote
@RELATION things
@attribute size\treal % in metres
@attribute "colour" { 'dark red', None,"it's, blue"}
@ATTRIBUTE member{True,False}
@attribute class {1,2,10}

@data
5.1,'dark red',True,1
?, None, False, 2 % checked
{0 3, 1 ?, 3 10}
1e-7,'it\\'s, blue',False,1
2.5\tNone\tTrue\t2
{0 4,1 "None",2 False,3 10}
"""
ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def tarred(name, content):
    file, info = io.BytesIO(), tarfile.TarInfo(name)
    info.size = len(content)
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(info, io.BytesIO(content))
    return gzip.compress(file.getvalue(), mtime=0)


FORMS = {
    "parquet": FRAME.to_parquet(),
    "parquet with narrow types and an index": FRAME.astype({"size": "float32", "colour": "category"})
    .set_axis([9, 4, 7, 1, 2, 0])
    .to_parquet(),
    "arff": ARFF.encode(),
    "xlsx": workbook(data=ROWS),
    "xlsx with a cover and a title": workbook(
        cover=[["About"], ["by", "us"]], data=[["Things"], [], *([None, *row] for row in ROWS)]
    ),
    "gzip": gzip.compress(CSV, mtime=0),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(ARFF.encode()),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "tar.gz": tarred("./a/data.csv", CSV),
    "zip with clutter": zipped({"README.txt": "hi", "__MACOSX/._d.csv": "x", "d.names": "x", "d.csv": CSV}),
    "nested": zipped({"inner.zip": zipped({"data.xlsx.gz": gzip.compress(workbook(data=ROWS))})}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_table(form, read):
    result = read(FORMS[form])
    assert result.column("colour") == ["dark red", "None", None, "it's, blue", "None", "None"]
    assert result.hash == read(CSV).hash


@settings(max_examples=200)
@given(form=st.sampled_from([CSV, *FORMS.values()]), data=st.data())
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, form, data):
    start = data.draw(st.integers(0, len(form)))
    damaged = (
        form[:start]
        + data.draw(st.binary(max_size=3))
        + form[start + data.draw(st.sampled_from([1, 3, 9999])) :]
    )
    with suppress(InputError):
        result = read(damaged)
        assert len(result.table.values) == sum(result.summary.class_counts.values()) <= len(FRAME)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5.1,", "five,", "line 9: 'size' is 'five'"),
        ("'dark red',True", "green,True", "line 9: 'colour' is 'green'"),
        ("'dark red',True", "'dark red,True", "line 9: the quote"),
        ("True,1\n", "True\n", "line 9: 3 values for 4"),
        ("True,1\n", "True,1,{2}\n", "line 9: the row has a weight"),
        ("3 10}\n1e", "4 10}\n1e", "line 11: expected an index from 0 to 3"),
        ("real", "relational", "line 3: 'size' has the type"),
    ],
)
def test_a_wrong_arff_file_is_refused_with_its_line(old, new, message, refusal):
    assert message in refusal(ARFF.replace(old, new))


def test_a_workbook_with_several_tables_asks_for_the_sheet(read, refusal):
    book = workbook(first=ROWS, second=ROWS[:-1])
    assert "'first', 'second'. Set `sheet`" in refusal(book)
    assert "Did you mean 'second'" in refusal(book, sheet="secnd")
    assert read(book, sheet="Second").summary.rows == 5


def test_a_stray_word_in_a_sheet_is_found_by_its_row(refusal):
    assert "sheet data, row 10" in refusal(workbook(data=[[], [], *ROWS, ["lost", "None", True, 1]]))


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(refusal):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["ZZ200000"] = 1
    book.save(file)
    assert "140400000 cells requested, max 100000000" in refusal(file.getvalue())


def test_a_parquet_column_of_lists_must_be_dropped(read, refusal):
    file = FRAME.assign(tags=[[1]] * 6).to_parquet()
    assert "drop: [tags]" in refusal(file)
    assert read(file, drop=["tags"]).hash == read(CSV).hash


def test_a_setting_that_the_format_cannot_follow_is_refused(refusal):
    assert "`skip_rows` has no meaning" in refusal(FORMS["parquet"], skip_rows=1)
    assert "is no archive" in refusal(CSV, member="a.csv")


def test_an_archive_with_several_tables_asks_for_the_member(read, refusal):
    archive = zipped({"a.csv": CSV, "in/b.zip": zipped({"x/c.csv": CSV + b"1,None,True,1\n", "d.csv": CSV})})
    assert "Set `member` to one of 'a.csv', 'in/b.zip'" in refusal(archive)
    assert [read(archive, member=name).summary.rows for name in ("a.csv", "in/b.zip/x/c.csv", "c.csv")] == [
        6,
        7,
        7,
    ]
    assert "no single member 'e.csv'" in refusal(archive, member="e.csv")


@pytest.mark.parametrize("pack", [lambda name: zipped({name: CSV}), lambda name: tarred(name, CSV)])
def test_a_members_name_never_places_a_file(pack, read, tmp_path, home):
    for name in ("../../escaped.csv", str(tmp_path / "escaped.csv")):
        assert read(pack(name)).summary.rows == 6
    assert list(tmp_path.rglob("escaped.csv")) == list(home.scratch.iterdir()) == []


def test_the_depth_of_archives_is_limited(read, refusal):
    packed = CSV
    for _ in range(limits.ARCHIVE_DEPTH):
        packed = gzip.compress(packed)
    assert read(packed).summary.rows == 6
    assert "more than 5 layers" in refusal(gzip.compress(packed))


@pytest.mark.parametrize("form", ["gzip", "zip with clutter", "xlsx"])
def test_the_unpacked_size_is_limited(form, refusal, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100)
    assert "unpacks to more than 100 bytes" in refusal(FORMS[form])


def test_a_bomb_is_stopped_by_its_ratio(refusal):
    ten_gibibytes = gzip.compress(gzip.compress(bytes(2**20)) * 10_240)
    assert "unpacks to more than 128 MiB" in refusal(ten_gibibytes)


def test_an_arff_row_may_end_in_a_comma(read):
    result = read("@relation r\n@attribute x numeric\n@attribute class {p,q}\n@data\n1,p,\n2,q\n")
    assert result.column("x") == [1, 2]
