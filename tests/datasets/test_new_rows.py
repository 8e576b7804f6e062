"""Rows to predict are read as the training rows were, whatever they look like on their own."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from bench._datasets.prepare import fetch_in_detail
from bench._datasets.row_reader import RowReader
from bench._datasets.table import Table
from bench._datasets.table_rows import TableRows
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import ReadOptions
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec

TRAINING = """zip,amount,plan,member,joined,label
007,1.5,basic,true,25/12/2023,a
012,2,None,false,01/02/2024,b
007,,gold,false,03/02/2024,a
"""


@pytest.fixture
def trained(tmp_path, home):
    def trained(content=TRAINING, **settings):
        (tmp_path / "training").write_text(content)
        [prepared] = fetch_in_detail(
            DatasetSpec(path=tmp_path / "training", **settings), home, SplitRequirements(guesses_target=True)
        )
        table = Table.read(home.table(prepared.summary.content_hash), prepared.summary.table_schema)
        return RowReader.of(table), table

    return trained


@pytest.fixture
def read(tmp_path):
    def read(columns, content, diagnostics=None):
        (tmp_path / "new").write_bytes(content.encode() if isinstance(content, str) else content)
        diagnostics = diagnostics or Diagnostics()
        return columns.read(columns.file_cells(tmp_path / "new", ReadOptions(), diagnostics), diagnostics)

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
        columns.read(columns.read_frame(shuffled), Diagnostics()),
        columns.read(columns.read_frame(frame.drop(columns="label").to_numpy()), Diagnostics()),
    ):
        np.testing.assert_array_equal(found.values, table.values)
        assert found.levels == table.levels


def test_one_row_takes_its_types_from_training(trained, read):
    columns, _ = trained()
    diagnostics = Diagnostics()
    frame = TableRows(
        read(columns, "zip,amount,plan,member,joined\n12,NA,7,1,04/05/2024\n", diagnostics)
    ).frame
    assert frame.iloc[0].drop("amount").tolist() == ["012", "7", True, pd.Timestamp("2024-05-04")]
    assert frame["amount"].isna().all()
    assert diagnostics.warnings == ["Column 'plan' has levels that training did not have, in 1 row: '7'."]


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
    (columns, _), diagnostics = trained(), Diagnostics()
    frame = TableRows(read(columns, "zip,amount,plan,member,joined\n007,1,GOLD,no,\n", diagnostics)).frame
    assert frame["plan"].tolist() == ["gold"]
    assert diagnostics.warnings == ["Empty here, but never in training: 'joined'."]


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
        assert TableRows(read(columns, content)).frame["x"][0] == outcome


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


# By kind: how a value is drawn, and how an English and a German file write it.
KINDS = {
    "amount": (
        lambda random: round(random.uniform(0, 3), 3),
        "{:.3f}".format,
        lambda x: f"{x:.3f}".replace(".", ","),
    ),
    "money": (
        lambda random: random.integers(1, 4000),
        "${:,}".format,
        lambda x: f"{x:,} €".replace(",", "."),
    ),
    "debt": (lambda random: random.integers(-5, 5), lambda x: f"({-x})" if x < 0 else str(x), str),
    "scale": (lambda random: random.integers(4), lambda x: "3+" if x == 3 else str(x), str),
    "flag": (lambda random: random.random() < 0.5, str, lambda x: str(x).upper()),
    "code": (lambda random: f"{random.integers(1, 12):03}", str, str),
    "level": (lambda random: str(random.choice(["low", "high", "1.5"], p=[0.5, 0.45, 0.05])), str, str),
    "day": (
        lambda random: pd.Timestamp("2024-01-01") + pd.Timedelta(days=int(random.integers(90))),
        "{:%m/%d/%Y}".format,
        "{:%d.%m.%Y}".format,
    ),
}


@pytest.mark.parametrize("seed", range(6))
def test_a_row_reads_the_same_alone_in_any_batch_and_from_any_format(trained, read, seed):
    random, is_german = np.random.default_rng(seed), seed % 2

    def drawn(rows):
        cells = {
            name: [draw(random) if random.random() < 0.8 else None for _ in range(rows)]
            for name, (draw, *_) in KINDS.items()
        }
        return pd.DataFrame(cells, dtype=object)

    def as_text(frame, **more):
        written = {name: frame[name].map(KINDS[name][1 + is_german], na_action="ignore") for name in KINDS}
        return pd.DataFrame(written).assign(**more).to_csv(index=False, sep=";" if is_german else ",")

    def meanings(table):
        return [
            tuple(map(str, row))
            for row in TableRows(table)
            .frame.astype({"flag": float, "money": float, "debt": float, "scale": float})
            .to_numpy()
        ]

    columns, _ = trained(as_text(drawn(200), label=["a", "b"] * 100), categorical=["level"], keep=list(KINDS))
    new = drawn(12)
    new.iloc[5] = None
    alone = [meanings(read(columns, as_text(new[row : row + 1])))[0] for row in range(len(new))]
    assert [row[0] for row in alone] == [
        str(float("nan" if cell is None else cell)) for cell in new["amount"]
    ]
    assert [row[-1] for row in alone] == [str(pd.Timestamp(cell)) for cell in new["day"]]
    for size in (1, 3, 12):
        rows = random.permutation(len(new))[:size]
        batch, workbook = new.iloc[rows].assign(note="x").infer_objects(), io.BytesIO()
        batch.to_excel(workbook, index=False)
        frames = (batch, batch.convert_dtypes(), pa.Table.from_pandas(batch), batch.to_dict("records"))
        tables = [
            read(columns, content)
            for content in (as_text(new.iloc[rows]), batch.to_parquet(), workbook.getvalue())
        ]
        tables += [columns.read(columns.read_frame(frame), Diagnostics()) for frame in frames]
        for table in tables:
            assert meanings(table) == [alone[row] for row in rows]
        pieces = columns.batches(columns.read_frame(batch), Diagnostics(), ReadOptions(), 2)
        assert [row for piece in pieces for row in meanings(piece)] == [alone[row] for row in rows]
