import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench._errors import InputError
from bench._formats import delimited, layout

ROWS = [
    ["age", "income", "city", "left"],
    ["34", "1234.5", "Köln", "yes"],
    ["51", "987.25", "São Paulo", "no"],
    ["28", "", "Köln", "no"],
    ["45", "12000.75", "?", "yes"],
    ["39", "-56.5", "São Paulo", "no"],
]


def text(rows=ROWS, separator=",", cell="{}"):
    return "".join(separator.join(map(cell.format, row)) + "\n" for row in rows)


CLEAN = text()
SAVED = {
    "semicolons and decimal commas": text(separator=";").replace(".", ","),
    "thousands points": text(separator=";")
    .replace(".", ",")
    .replace("1234", "1.234")
    .replace("12000", "12.000"),
    "thousands commas": text(cell='"{}"').replace("1234", "1,234").replace("12000", "12,000"),
    "thousands spaces": CLEAN.replace("1234", "1\u202f234").replace("12000", "12 000"),
    "quoted decimal commas": text(cell='"{}"').replace(".", ","),
    "currency and accounting": CLEAN.replace("1234", "$1234").replace("-56.5", "($56.5)"),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "spaces": text([[f'"{cell}"' for cell in row] for row in ROWS], "  "),
    "separator hint": "sep=;\n" + text(separator=";"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": text(separator="\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252") + b"\x1a",
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "split accents and no-break spaces": CLEAN.replace("ö", "o\u0308", 1).replace("o P", "o\xa0P", 1),
    "title rows": "Customers, all regions\nExported on Monday\n\n" + CLEAN,
    "padded title rows": "Customers,,,\n,,,\nExported,2024-01-02,by,\n" + CLEAN,
    "title as wide as the table": "Report,Customers,Region,North\n" + CLEAN,
    "full-width digits": CLEAN.replace("34,", "\uff13\uff14,"),
    "comment": "# age, income, city, and the outcome\n" + CLEAN,
    "blank rows": CLEAN.replace("no\n", "no\n\n,,,\n  \n"),
    "blank columns": text([["", *row[:2], "", *row[2:], ""] for row in ROWS]),
    "padded cells": text(cell="  {} "),
    "padded quotes": text(cell=' "{}" '),
    "tabs after commas": text(separator=",\t"),
    "capitals in the header": CLEAN.replace("left", "LEFT"),
    "repeated header": text([*ROWS[:3], ROWS[0], *ROWS[3:]]),
    "row of totals": CLEAN + "Total,14166,,\n",
    "no final line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", SAVED)
def test_rows_beyond_the_first_are_read_like_them(form, read, monkeypatch):
    """Arrow takes over there, wherever it can."""
    monkeypatch.setattr(layout, "HEAD_ROWS", 5)
    monkeypatch.setattr(delimited, "_BATCH_CELLS", 4)
    assert read(SAVED[form], target="left").hash == read(CLEAN, target="left").hash


def test_a_clean_file_gives_its_cells(read):
    clean = read(CLEAN, target="left")
    assert clean.column("income") == [1234.5, 987.25, None, 12000.75, -56.5]
    assert clean.column("city") == ["Köln", "São Paulo", "Köln", None, "São Paulo"]
    assert (clean.table.classes, clean.table.target.tolist()) == (("no", "yes"), [1, 0, 0, 1, 0])
    assert (clean.summary.missing_cells, clean.summary.coded_width) == (2, 5)


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(form, read):
    saved = read(SAVED[form], target="left")
    assert saved.table.columns == ("age", "income", "city")
    assert saved.hash == read(CLEAN, target="left").hash


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1251", ["Москва столица", "Нижний Новгород"]), ("cp932", ["東京です", "おおさか"])],
)
def test_other_code_pages_need_their_name(encoding, words, read):
    content = f"city,class\n{words[0]},a\n{words[1]},b\n".encode(encoding)
    assert read(content, encoding=encoding).column("city") == words
    assert "set `encoding`" in read(content).notes


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("word", ["décédé", "España", "20°C", "£5 note", "não", "Tromsø"])
def test_accents_and_signs_are_not_taken_for_another_script(word, encoding, read):
    assert read(f"x,class\n{word},a\n{word},b\n".encode(encoding)).column("x") == [word, word]


@pytest.mark.parametrize("word", ["éàüêñç", "±°€≤", "★☆✅❌", "ạảấầ"])
def test_utf_8_is_recognised_though_it_is_no_prose(word, read):
    assert read("x,y,class\n" + f"{word},{word},a\n{word},{word},b\n" * 9).column("x") == [word] * 18


def test_a_cell_may_end_like_another_separator(read):
    assert read("x\tword\tclass\n" + "1\tw;\ta\n2\tw;\tb\n" * 2).column("word") == ["w;"] * 4


def test_a_quoted_cell_may_be_very_long(read):
    essay = "word, and\n" * 14_000
    result = read(f'note,class\n"{essay}",a\nshort,b\n')
    assert result.column("note") == [" ".join(essay.split()), "short"]


def test_a_file_without_names_keeps_its_first_row(read):
    result = read(text(ROWS[1:]), target=4)
    assert result.hash == read(CLEAN).hash
    assert "header: true" in result.notes


def test_row_numbers_without_a_name_do_not_shift_the_header(read):
    from_r = text([ROWS[0], *([str(number), *row] for number, row in enumerate(ROWS[1:], 1))])
    from_pandas = "," + from_r
    assert read(from_r).hash == read(CLEAN).hash
    assert {read(file, drop=[1]).hash for file in (from_r, from_pandas)} == {read(CLEAN).hash}


@pytest.mark.parametrize(
    ("content", "message", "settings"),
    [
        ("x;class\n1.234;a\n2.500;b\n", "line 2: '1.234'.*decimal: point", {"decimal": "comma"}),
        ("x\tclass\n7\ta\n2,500\tb\n", "line 3: '2,500'.*decimal: point", {"decimal": "point"}),
        ("x,class\n1,a\n\n2,b\nlost,a\n", r"line 5.*missing: \[lost\]", {"missing": ["lost"]}),
        ("x\tclass\n937\ta\n1.607\tb\n", "line 3: '1.607'.*decimal: point", {"decimal": "comma"}),
        ("x,class\n1,a\n2,b\nlost,a\n", r"categorical: \[x\]", {"categorical": ["x"]}),
        ("x,class\n1,a\n2,b\ninf,a\n", "line 4: 'inf'.*infinite", {"missing": ["inf"]}),
        ("x,class\n1,a\n2,b\nSource: us\n", "line 4: 1 cell.*skip_footer", {"skip_footer": 1}),
        ("2019,2020,y\n" + "1,2,a\n3,4,b\n" * 5, "line 1: cannot tell.*header: true", {"header": True}),
        ("x,class\n$1,a\n2 €,b\n", "line 3.*mixes the units", {"categorical": ["x"]}),
        ("x,class\n10%,a\n0.2,b\n", "line 3.*among percentages", {"categorical": ["x"]}),
        ("x;class\n1.5;a\n2,5;b\n3.5;a\n", "line 3: '2,5'.*no decimal point", {"missing": ["2,5"]}),
    ],
)
def test_a_doubtful_file_is_refused_with_the_setting_that_resolves_it(content, message, settings, read):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(content)
    assert read(content, **settings).table.classes == ("a", "b")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,class\n", "no rows"),
        ("x,class\n1,a\n2,5,b\n3,a\n", "line 3: 3 cells where the table has 2"),
        ('x,class\n1,a\n2,"b\n3,a\n4,b\n', "line 3: a quote"),
        ('x,class\n1,"a\n2,b\n3,"a"\n4,b\n', "line 2: a quote"),
        ('x,note,class\n1,"two\nlines",a\n2,c,b\nlost,c,a\n', "line 5"),
        ('"x,class"\n"1,a"\n"2,b"\n', "whole rows in quotes"),
        ("Report,2024\nx,class\n1,a\n2,b\n", "real header, set `skip_rows`"),
        ("<html><body>a,b\n1,2</body></html>", "web page"),
        ('[{"x": 1, "class": "a"}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "a .png file"),
        ("x,class\n1,a\n2,b\n3,a\n4,\0b\n" + "5,a\n" * 40, "line 5: holds a NUL"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(content, message, refusal):
    assert message in refusal(content)


def test_a_byte_that_is_not_of_the_given_encoding_is_refused_with_its_line(refusal):
    assert "line 3: not utf-8" in refusal(b"\xef\xbb\xbfx,class\n1,a\n2,\xe9\n", encoding="utf-8")


def test_other_columns_settle_a_doubtful_decimal_mark(read):
    assert read("x;z;class\n1.234;0,5;a\n2.500;1;b\n").column("x") == [1234, 2500]
    assert read("x;z;class\n1.234;0.5;a\n2.500;1;b\n").column("x") == [1.234, 2.5]
    thousands = read('x,class\n"1,234",a\n7,b\n')
    assert thousands.column("x") == [1234, 7]
    assert "decimal: comma" in thousands.notes


def test_a_cell_can_span_two_batches(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CELLS", 2)
    monkeypatch.setattr(layout, "HEAD_ROWS", 3)
    result = read(
        'note,class\nplain,a\nplain,b\n,\n"some long\ntext, here",b\n\nplain,a\nnote,class\nlast,\n'
    )
    assert result.column("note") == ["plain", "plain", "some long text, here", "plain"]
    assert "repeated header on line 9" in result.notes
    assert "without a label in 'class': line 10" in result.notes


WORDS = st.text("abé ,;|\"'\n", max_size=6).map(lambda rest: " ".join(f"w{rest}".split()))


@settings(max_examples=60)
@given(
    cells=st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), WORDS), min_size=4, max_size=9
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_the_csv_module_writes_is_read_back(read, cells, separator, quoting, mark, encoding):
    file = io.StringIO()
    rows = [[repr(x).replace(".", mark), word, "ab"[index % 2]] for index, (x, word) in enumerate(cells)]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([["x", "word", "class"], *rows])
    result = read(file.getvalue().encode(encoding), decimal=mark)
    assert list(zip(result.column("x"), result.column("word"), strict=True)) == cells
