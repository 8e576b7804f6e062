"""Rows to predict are read as the training rows were, whatever they look like on their own."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bench._datasets.cells import Remarks
from bench._datasets.frames import to_frame
from bench._datasets.new_rows import TrainedColumns
from bench._datasets.prepare import fetch_in_detail
from bench._datasets.reading import Reading
from bench._datasets.spec import DatasetSpec
from bench._datasets.table import Table
from bench._errors import InputError

TRAINING = """zip,amount,plan,member,joined,label
007,1.5,basic,true,25/12/2023,a
012,2,None,false,01/02/2024,b
007,,gold,false,03/02/2024,a
"""


@pytest.fixture
def trained(tmp_path, home):
    def trained(content=TRAINING, **settings):
        (tmp_path / "training").write_text(content)
        [prepared] = fetch_in_detail(DatasetSpec(path=tmp_path / "training", **settings), home)
        table = Table.read(home.table(prepared.summary.content_hash))
        return TrainedColumns.of(table, prepared.summary.column_types, prepared.layout), table

    return trained


@pytest.fixture
def read(tmp_path):
    def read(columns, content, remarks=None):
        (tmp_path / "new").write_bytes(content.encode() if isinstance(content, str) else content)
        remarks = remarks or Remarks()
        return columns.read(columns.file_cells(tmp_path / "new", Reading(), remarks), remarks)

    return read


def test_the_training_file_reads_as_it_did_by_every_route(trained, read):
    columns, table = trained()
    frame = pd.read_csv(io.StringIO(TRAINING), parse_dates=["joined"], dayfirst=True)
    shuffled = frame[frame.columns[::-1]].rename(columns={"zip": "ZIP"}).assign(extra="x")
    workbook = io.BytesIO()
    shuffled.to_excel(workbook, index=False)
    for found in (
        read(columns, TRAINING),
        read(columns, shuffled.to_csv(sep=";", decimal=",")),
        read(columns, shuffled.to_parquet()),
        read(columns, workbook.getvalue()),
        columns.read(columns.frame_cells(shuffled), Remarks()),
        columns.read(columns.frame_cells(frame.drop(columns="label").to_numpy()), Remarks()),
    ):
        np.testing.assert_array_equal(found.values, table.values)
        assert found.levels == table.levels


def test_one_row_takes_its_types_from_training(trained, read):
    columns, _ = trained()
    remarks = Remarks()
    frame = to_frame(
        read(columns, "zip,amount,plan,member,joined\n12,NA,7,1,04/05/2024\n", remarks), columns.types
    )
    assert frame.iloc[0].drop("amount").tolist() == ["012", "7", True, pd.Timestamp("2024-05-04")]
    assert frame["amount"].isna().all()
    assert remarks.warnings == ["Column 'plan' has levels that training did not have, in 1 row: '7'."]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "amount",
            "amuont",
            "lacks 1 column that the model needs: 'amount'. If 'amuont' is 'amount', rename",
        ),
        ("012,2", "012,two", "line 3: column 'amount' held numbers in training, but has 'two'"),
        ("true", "perhaps", "line 2: column 'member' held true or false in training"),
        ("01/02/2024", "soon", "line 3: column 'joined' held dates in the order dmy in training"),
    ],
)
def test_what_cannot_be_read_as_in_training_is_explained(trained, read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(trained()[0], TRAINING.replace(old, new))


def test_a_level_in_other_letters_is_the_same_and_an_emptied_column_is_pointed_out(trained, read):
    (columns, _), remarks = trained(), Remarks()
    frame = to_frame(read(columns, "zip,amount,plan,member,joined\n007,1,GOLD,no,\n", remarks), columns.types)
    assert frame["plan"].tolist() == ["gold"]
    assert remarks.warnings == ["Empty here, but never in training: 'joined'."]


def test_the_decimal_mark_and_the_markers_of_training_hold(trained, read):
    columns, _ = trained("x;y;label\n1,5;1;a\n-99;2;b\n", missing=["-99"])
    np.testing.assert_array_equal(read(columns, "x;y\n1,234;-99\n").values, [[1.234, np.nan]])
    np.testing.assert_array_equal(read(columns, "x,y\n0.5,1.25\n").values, [[0.5, 1.25]])


def test_a_file_without_a_header_may_lack_the_target(trained, read):
    columns, _ = trained("1,a,5\n2,b,6\n3,a,7\n", target="2")
    assert read(columns, "8,9\n").values.tolist() == read(columns, "8,a,9\n").values.tolist() == [[8, 9]]
    with pytest.raises(InputError, match="has 4 columns and no header"):
        read(columns, "1,2,3,4\n5,6,7,8\n")


def test_strings_of_letters_are_split_as_in_training(trained, read):
    columns, table = trained("dna,n,label\nAC,1,a\nGT,2,b\n", letters=["dna"])
    assert read(columns, "n,dna\n2,GT\n").values.tolist() == table.values[1:].tolist()


@pytest.mark.parametrize(
    ("training", "new", "outcome"),
    [
        ("2,73 0,84", "1.125", "Set `decimal: point` or"),
        ("2,73 0,84", "1,125", 1.125),
        ("2,73 1.000,84", "1.125", 1125),
        ("2.73 0.84", "1.125", 1.125),
        ("2.73 0.84", "1,125", "Set `decimal: point` or"),
        ("2.73 0.84", "1.125 4,5", "Set `decimal: point` or"),
        ("2.73 -1", "(5)", -5),
        ("90% 5%", "0.9", "held percentages"),
        ("90% 5%", "12", 12),
        ("0.9 0.05", "7%", 0.07),
        ("90 5", "7%", "had no % signs"),
        ("$90 $5", "€7", r"was in \$"),
        ("0 1 2 3+", "3+", 3),
        ("0 1 2 3", "3+", "held numbers"),
        ("25/03/2024 26/03/2024", "02/11/2024", pd.Timestamp("2024-11-02")),
        ("25/03/2024 26/03/2024", "02/11/2024 03/25/2024", "line 3: column 'x' held dates in the order dmy"),
        ("2024-03-25 2024-03-26", "02/11/2024 03/25/2024", "line 2: .* set `date_order`"),
        ("2024-03-25 2024-03-26", "03/25/2025", pd.Timestamp("2025-03-25")),
        ("2024-03-25 2024-03-26", "45658", pd.Timestamp("2025-01-01")),
        ("2024-03-25T10:00 2024-03-26T11:00", "2024-03-25T10:00+09:00", "without a zone"),
        ("2024-03-25T10:00Z 2024-03-26T11:00Z", "2024-03-25T10:00", "with a zone"),
        ("1 2 3", "5 7 11 Total", "held numbers"),
    ],
)
def test_a_cell_means_what_training_fixed_or_is_refused(trained, read, training, new, outcome):
    columns, _ = trained("x;label\n" + "".join(f"{cell};a\n{cell};b\n" for cell in training.split()))
    content = "x;other\n" + "".join(f"{cell};z\n" for cell in new.split())
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            read(columns, content)
    else:
        assert to_frame(read(columns, content), columns.types)["x"][0] == outcome


def test_a_workbook_s_numbers_and_percentages_read_as_they_are_shown(trained, read):
    columns, _ = trained("kg;share;label\n2,73;90%;a\n0,84;5%;b\n")
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ([], [None, "kg", "share"], [None, 1.125, 0.07], [], [None, 2, 1.5]):
        book.active.append(row)
    book.active["C3"].number_format = book.active["C5"].number_format = "0.0%"
    book.save(file)
    np.testing.assert_array_equal(read(columns, file.getvalue()).values, [[1.125, 7], [np.nan] * 2, [2, 150]])


@pytest.mark.parametrize("rows", [1, 300])
def test_an_empty_row_is_a_row_and_a_blank_line_is_not(trained, read, rows):
    columns, _ = trained("a,b,label\n1,2,x\n3,4,y\n")
    values = read(columns, "a,b\n,\n" + "1,2\n" * rows + "\n,\n5,6\n,\n\n").values
    assert np.isnan(values[:, 0]).tolist() == [True, *[False] * rows, True, False, True]


@pytest.mark.parametrize("last", ["Total,12,21", ",12,21", "Sum,12,"])
def test_a_row_of_totals_is_refused(trained, read, last):
    columns, _ = trained("a,b,label\n1,2,x\n3,4,y\n")
    with pytest.raises(InputError, match=r"line 8: this row sums up the others.*skip_footer: 1"):
        read(columns, "name,a,b\n" + "".join(f"n{row},2,{row}\n" for row in range(1, 7)) + last)
