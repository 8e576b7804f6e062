"""Copied rows: when they are more than chance gives, and what `duplicates` does with them."""

import numpy as np
import pandas as pd
import pytest

from bench._datasets.table import DUPLICATES
from bench._sources.requirements import SplitRequirements


def distinct_rows(rows=60, columns=2, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, columns)).round(2)).add_prefix("x")
    return frame.assign(label=random.choice(["p", "q"], rows))


def text_of(*frames):
    return pd.concat(frames).to_csv(index=False)


@pytest.mark.parametrize("columns", [2, 13])
def test_copies_stay_together_unless_the_study_parts_them(read, columns):
    content = text_of(*[distinct_rows(columns=columns)] * 4)
    assert read(content).hash == read(content, duplicates="group").hash
    assert read(content).notes.startswith("180 of 240 rows are duplicates")
    summary = read(content, duplicates="keep").summary
    assert summary.copied_rows == 180
    [doubt] = summary.warnings
    assert doubt.startswith("180 of 240 rows are duplicates")
    assert doubt in summary.warnings


def test_an_oversampled_rare_class_is_noticed(read):
    frame = distinct_rows(1000, 5).assign(label=["rare"] * 10 + ["common"] * 990)
    assert "20 of 1,020 rows are duplicates" in read(text_of(frame, frame[:10], frame[:10])).notes


@pytest.mark.parametrize(
    ("rows", "columns", "levels"), [(2000, 3, 3), (400, 6, 3), (500, 16, 2), (3000, 2, 60)]
)
def test_copies_are_natural_among_few_categories(read, rows, columns, levels):
    random = np.random.default_rng(1)
    party = random.integers(2, size=rows)
    votes = np.where(
        random.random((rows, columns)) < 0.7, party[:, None], random.integers(levels, size=(rows, columns))
    )
    summary = read(text_of(pd.DataFrame(votes).add_prefix("x").assign(label=party))).summary
    assert summary.copied_rows > rows / 10
    assert (summary.duplicates, summary.warnings) == ("keep", ())


def test_copies_that_no_split_parts_need_no_care(read):
    content = text_of(*[distinct_rows().assign(patient=range(60))] * 2)
    assert not read(content, SplitRequirements(groups="patient")).notes


def test_equal_values_at_another_time_are_no_copy(read):
    content = text_of(distinct_rows().assign(year=2020), distinct_rows().assign(year=2021))
    assert read(content, SplitRequirements(time="year"), duplicates="drop").summary.rows == 120


def test_dropping_copies_gives_the_table_without_them(read):
    frame = distinct_rows()
    frame.loc[3, "x0"] = np.nan
    dropped = read(text_of(frame, frame[:40]), duplicates="drop")
    assert dropped.hash == read(text_of(frame)).hash
    assert (dropped.summary.rows, dropped.summary.copied_rows, dropped.summary.warnings) == (60, 40, ())


def test_a_group_holds_equal_features_whatever_their_labels(read):
    grouped = read("x,label\n5,a\n1,a\n5,b\n1,a\n2,b\n", duplicates="group")
    assert grouped.table.set_aside[DUPLICATES].tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize("duplicates", ["drop", "group"])
def test_without_copies_the_setting_changes_nothing(read, duplicates):
    assert read(text_of(distinct_rows()), duplicates=duplicates).hash == read(text_of(distinct_rows())).hash
