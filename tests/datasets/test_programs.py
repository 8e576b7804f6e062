"""Files in the forms that R, Weka, KEEL, Orange, libsvm and pandas write."""

import gzip
import io
import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

CLEAN = """size,colour,class
5.1,dark red,a
,NA,b
3,,a
1e-07,"5"" disk",b
2.5,"it's, 50%",a
4,"say ""hi"" now",b
"""
R_CELLS = [
    ("5.1", '"dark red"', '"a"'),
    ("NA", '"NA"', '"b"'),
    ("3", "NA", '"a"'),
    ("1e-07", r'"5\" disk"', '"b"'),
    ("2.5", '"it\'s, 50%"', '"a"'),
    ("4", r'"say \"hi\" now"', '"b"'),
]
WEKA_ROWS = r"""5.1,'dark red',a
?,NA,b
3,?,a
1e-07,'5\" disk',b
2.5,'it\'s, 50\%',a
4,'say \"hi\" now',b
"""
KEEL = """@relation things
@attribute Class{a,b}
@attribute Id integer[1,3]
@attribute Size real [0.5, 5.1]
@attribute Grade {1, 2}
@inputs Size, Grade
@outputs Class
@data
a, 1, 5.1, 2
b, 2, <null>, 1
a, 3, 0.5, <null>
"""
ORANGE_ROWS = "a\tp\t5.1\t2\nb\tq\t\t1\na\tr\t0.5\t?\n"
SMALL = "size,grade,class\n5.1,2,a\n,1,b\n0.5,,a\n"


def write_table(row_names, separator=" "):
    rows = [(f'"{name}"', *cells) if name else cells for name, cells in zip(row_names, R_CELLS, strict=True)]
    return "".join(separator.join(row) + "\n" for row in [('"size"', '"colour"', '"class"'), *rows])


WRITTEN = {
    "write.table": write_table("123456"),
    "write.table of a sample": write_table(["17", "3", "3.1", "40", "9", "12"]),
    "write.table with named rows": write_table([f"Car {n}" for n in range(6)], "\t"),
    "write.table with commas": write_table("615243", ","),
    "write.table without row names": write_table([None] * 6),
    "write.csv2": write_table([None] * 6, ";").replace('\\"', '""').replace(".", ","),
    "Weka's CSV": "size,colour,class\n" + WEKA_ROWS,
    "Weka's ARFF": "@relation r\n@attribute size numeric\n@attribute colour string\n"
    "@attribute class {a,b}\n@data\n" + WEKA_ROWS,
}


@pytest.mark.parametrize("form", WRITTEN)
def test_quotes_missing_values_and_row_names_give_the_clean_table(form, read):
    result = read(WRITTEN[form])
    assert result.column("colour") == ["dark red", "NA", None, '5" disk', "it's, 50%", 'say "hi" now']
    assert result.hash == read(CLEAN).hash


def test_r_without_quotes_has_row_names_too(read):
    assert (
        read("size\tgrade\tclass\nx 1\t5.1\t2\ta\nx 9\tNA\t1\tb\nx 4\t0.5\tNA\ta\n").hash == read(SMALL).hash
    )


def test_quotes_that_only_resemble_those_of_r_and_weka_are_kept(read):
    assert read('"path","class"\n"C:\\","a"\n"NA","b"\n').column("path") == ["C:\\", "NA"]
    assert read("name,class\n't Hooft,a\nO'Neil,b\n").column("name") == ["'t Hooft", "O'Neil"]


@pytest.mark.parametrize(
    "content",
    [
        KEEL,
        "y\tname\tsize\tgrade\na b\tstring\tcontinuous\t1 2\nclass\tmeta\t\tunit=m\n" + ORANGE_ROWS,
        "y\tname\tsize\tgrade\nd\td\tc\td\nc\ti\t\t\n" + ORANGE_ROWS,
        "Things\n\nclass\tname\tsize\tgrade\nd\ts\tc\td\n\t\t\t\n" + ORANGE_ROWS,
        pd.read_csv(io.StringIO(SMALL), dtype={"grade": "Int64"})
        .astype({"grade": "category"})
        .rename(columns={"class": "y"})
        .set_axis(pd.Index([7, 3, 5], name="customer"))
        .to_parquet(),
    ],
    ids=["KEEL", "Orange", "Orange in letters", "Orange without roles", "pandas"],
)
def test_the_types_and_roles_that_a_file_declares_are_followed(content, read):
    assert read(content).hash == read(SMALL, categorical=["grade"]).hash


def test_types_in_words_are_no_data_even_without_a_row_of_roles(read):
    assert read("x\tclass\ndiscrete\tdiscrete\nred\ta\nblue\tb\n").table.classes == ("a", "b")


def test_letters_that_recur_are_data_and_not_oranges_types(read):
    assert read("x,y,class\nc,d,s\n,c,w\nc,d,s\nd,d,w\n").summary.rows == 4


def test_missing_applies_to_arff(read, refusal):
    content = KEEL.replace("<null>", "lost")
    assert "line 10: 'Size' is 'lost'" in refusal(content)
    assert read(content, missing=["lost"]).hash == read(KEEL).hash


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_gives_numbers_and_zeros(zero_based, read):
    values, file = np.array([[0, 0, 0], [1.5, 0, -2], [0, 3, 1e-9]]), io.BytesIO()
    dump_svmlight_file(values, [1, -1, 1], file, zero_based=zero_based, comment="by us", query_id=[1, 1, 2])
    result = read(file.getvalue())
    assert (result.table.values.tolist(), result.summary.class_counts) == (values.tolist(), {"-1": 1, "1": 2})


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (x)")
    return connection.serialize()


FRAME = pd.read_csv(io.StringIO(SMALL)).rename(columns={"class": "y"})
FOREIGN = {
    "Stata": lambda: written(FRAME.to_stata),
    "Stata file": lambda: written(lambda file: FRAME.to_stata(file, version=118)),
    "Feather": lambda: written(FRAME.to_feather),
    "pickle": lambda: pickle.dumps(FRAME),
    "NumPy": lambda: written(lambda file: np.savez(file, np.eye(2))),
    "MATLAB": lambda: written(lambda file: savemat(file, {"x": np.eye(2)})),
    "a SQLite database": database,
    "R data": lambda: gzip.compress(b"X\n\0\0\0\3\0\4\6\1"),
    "JSON": lambda: FRAME.to_json(orient="records", lines=True),
    "Markdown": FRAME.to_markdown,
    "LaTeX": FRAME.to_latex,
    "starts like libsvm": lambda: "1,3 1:0.5 2:1\n2 1:0.1\n",
    "more than 1,000,000,000 cells": lambda: "1 1:1\n0 2000000000:1\n",
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_is_named(name, refusal):
    assert name in refusal(FOREIGN[name]())


def test_text_that_starts_like_another_format_is_read(read):
    assert read("BMI,class\n1,a\n2,b\n").summary.rows == 2
    assert read(f"x,class\n{'1' * 247},mustard\n2,b\n").table.classes == ("b", "mustard")
