"""Tables as frames, dates, and the positive class."""

import io

import numpy as np
import pandas as pd
import pytest

from bench import _limits as limits
from bench._datasets.table_rows import TableRows
from bench._errors import InputError
from bench._formats.dates import date_interpretations


def frame_of(result):
    return TableRows(result.table).frame


def test_a_frame_has_the_names_types_and_gaps_of_its_file(read):
    rows = range(24)
    expected = pd.DataFrame(
        {
            "age": [20 + row % 7 for row in rows],
            "children": [np.nan if row == 3 else row % 3 for row in rows],
            "share": [row / 8 for row in rows],
            "city": pd.Categorical([None if row == 5 else "uvw"[row % 3] for row in rows]),
            "member": [row % 5 == 0 for row in rows],
            "joined": pd.to_datetime([None if row == 2 else f"2024-02-{row + 1:02}" for row in rows]),
            "remark": [None if row == 7 else f"called us {row} times today" for row in rows],
        }
    )
    content = expected.assign(label=["a", "b"] * 12).to_csv(index=False, date_format="%d/%m/%Y")
    pd.testing.assert_frame_equal(frame_of(read(content)), expected)


def test_files_that_share_a_table_keep_their_own_names(read):
    first, second = read("x,label\n1,a\n2,b\n"), read("y,label\n1,a\n2,b\n")
    assert first.hash == second.hash
    assert list(TableRows(first.table).frame) == ["x"]


def test_categories_of_numbers_stay_numbers(read):
    result = read("grade,label\n10,a\n9,b\n", categorical=["grade"])
    [column_type] = result.summary.table_schema.types
    numbered = column_type.model_copy(update={"is_numbered": True})
    series = numbered.to_series(result.table.values[:, 0], result.table.levels[0])
    assert series.tolist() == [10, 9]
    assert list(series.cat.categories) == [9, 10]


def test_parquet_keeps_floats_that_are_whole(read):
    buffer = io.BytesIO()
    pd.DataFrame({"x": [1.0, 2.0], "n": [1, 2], "label": ["a", "b"]}).to_parquet(buffer)
    assert frame_of(read(buffer.getvalue())).dtypes.tolist() == [np.float64, np.int64]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f+00:00",
        "%d.%m.%Y",
        "%d/%m/%y",
        "%-m/%-d/%Y %I:%M %p",
        "%d-%b-%y",
        "%B %-d, %Y",
        "%d %b %Y %H:%M:%S",
    ],
)
def test_dates_in_the_usual_spellings(pattern):
    days = pd.date_range("2023-11-20", periods=30, freq="5D")
    [moments] = date_interpretations([day.strftime(pattern) for day in days]).values()
    assert (moments == days.to_numpy()).all()


def test_zones_and_midnights_are_put_on_one_clock():
    [moments] = date_interpretations(["2024-03-01", "2024-03-01 02:00:00+02:00", "2024-03-01 00:00"]).values()
    assert len(set(moments)) == 1


@pytest.mark.parametrize(
    "texts", [["1-2-3"], ["may", "jun"], ["2024-02-30"], ["2024-01-01", "soon"], ["10:30"]]
)
def test_other_texts_are_no_dates(texts):
    assert not date_interpretations(texts)


def test_ambiguous_dates_are_never_guessed(read, refusal):
    content = "day,label\n01/02/2024,a\n03/04/2024,b\n"
    assert "`date_order: mdy`" in refusal(content)
    assert frame_of(read(content, encode="plain"))["day"].dtype == "category"
    assert frame_of(read(content, date_order="mdy"))["day"].dt.month.tolist() == [1, 3]


@pytest.mark.parametrize(
    ("labels", "typed", "positive"),
    [
        ("no no yes", None, "yes"),
        ("no yes yes", None, "yes"),
        ("0 1", None, "1"),
        ("a b c", None, None),
        ("a b c", "b", "b"),
        ("No Yes Yes", "yes", "Yes"),
        ("FALSE TRUE TRUE", True, "TRUE"),
        ("0.0 1.0 1.0", 1, "1.0"),
        ("0 1 1", 1.0, "1"),
        ("0 0 1", 0, "0"),
    ],
)
def test_the_positive_class(read, labels, typed, positive):
    content = "x,label\n" + "".join(f"{row},{label}\n" for row, label in enumerate(labels.split()))
    assert read(content, positive=typed).summary.positive == positive


def test_an_unknown_positive_class_is_refused(refusal):
    assert "positive: unknown label 'yse'. Did you mean 'yes'?" in refusal(
        "x,y\n1,no\n2,yes\n", positive="yse"
    )


def test_only_a_matrix_has_a_limit_on_its_coded_width(read, monkeypatch):
    summary = read(
        "user,label\n" + "".join(f"u{row},{row % 2}\n" for row in range(60)), keep=["user"]
    ).summary
    summary.require_codable()
    monkeypatch.setattr(limits, "CODED_WIDTH", 50)
    assert (
        read("user,label\n" + "".join(f"v{row},{row % 2}\n" for row in range(60)), keep=["user"]).summary.rows
        == 60
    )
    with pytest.raises(InputError, match=r"60 levels: set `drop: \[user\]`, or use only learners with"):
        summary.require_codable()
