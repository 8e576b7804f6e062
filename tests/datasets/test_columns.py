"""What cells mean: types, missing values, the target, and the warnings about them."""

import numpy as np
import pandas as pd
import pytest

from bench._datasets.prepare import describe
from bench._errors import InputError
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._yaml import parse_yaml

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.choice(["a", "b"], 60)
NOISE = RANDOM.normal(size=60)


def table(**columns):
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"noise": NOISE[:rows], "label": LABELS[:rows]} | columns).to_csv(index=False)


def test_labels_and_levels_stay_as_typed(read):
    result = read("zip,level,label\n01067,None,01\n1067,NA,1\n80331,null,None\n01067,x,None\n")
    assert result.column("zip") == ["01067", "1067", "80331", "01067"]
    assert result.column("level") == ["None", "NA", "null", "x"]
    assert result.table.classes == ("01", "1", "None")
    assert "numeric: [zip]" in result.notes
    assert "'01', '1' count as different" in result.notes


def test_missing_markers_among_numbers(read):
    content = "x,label\n" + "".join(f"{x},a\n{x},b\n" for x in ("NA", "NaN", "null", "?", "", "-999.0", "07"))
    assert read(content, missing=[-999], numeric=["x"]).column("x") == [None] * 12 + [7, 7]


def test_a_stray_word_never_makes_numbers_a_category(refusal):
    assert "'unknown'" in refusal(table(x=["unknown"] * 40 + list(range(20))))
    assert "line 61" in refusal(table(x=[0, 1] * 29 + [1, "l"]))


@pytest.mark.parametrize("mark", ["n/a", "N/A", "#N/A", "#DIV/0!", "<NA>"])
def test_the_marks_of_people_and_spreadsheets_are_missing_among_numbers_only(mark, read):
    result = read(f"x,word,label\n1.5,{mark},a\n{mark},b,b\n")
    assert (result.column("x"), result.column("word")) == ([1.5, None], [mark, "b"])


@pytest.mark.parametrize(
    "codes",
    [[f"PC {n}" for n in range(15)], ["A/5 21", "C85", "V57"] * 2, list("ABCDEFGHJK")],
    ids=["tickets", "few", "letters"],
)
def test_numbers_with_many_codes_are_a_category_with_a_note(codes, read):
    result = read(table(ticket=[*range(3000, 3060 - len(codes)), *codes]), keep=["ticket"])
    assert result.categorical == ["ticket"]
    assert "'ticket' mixes numbers with codes" in result.notes


@pytest.mark.parametrize("form", ["{} kg", "<{}", "{}-Jan", "{}*"])
def test_spoilt_amounts_are_no_codes(form, refusal):
    assert "line 47" in refusal(table(x=[*range(45), *map(form.format, range(15))]))


def test_labels_in_classes_stay_as_typed(read, refusal):
    content = "x,label\n1,2.1\n2,2.10\n3,2.10\n4,1\n5,TRUE\n"
    classes = parse_yaml(b"{old: [2.1, +1], 2.10: [2.10], yes: [true]}", "study")
    assert read(content, classes=classes).summary.class_counts == {"2.10": 2, "old": 2, "yes": 1}
    assert "unknown label '2.10'" in refusal(content.replace("2.10", "2.1"), classes=classes)


def test_a_scale_with_words_is_a_category_with_a_note(read):
    result = read(table(doors=["2", "3", "4", "5more"] * 15))
    assert result.categorical == ["doors"]
    assert "mixes numbers with words" in result.notes


def test_rows_without_a_label_are_counted(read):
    result = read("x,label\n1,0\n2,\n3,1\n4,?\n5,NA\n")
    assert (result.column("x"), result.summary.unlabelled_rows) == ([1, 3], 3)
    assert "3 rows without a label in 'label': line 3, 5, 6" in result.notes


@pytest.mark.parametrize(
    ("content", "settings", "said"),
    [
        (table(y=[*NOISE[1:], "lots"]), {"target": "y"}, "line 61: column 'y' has 59 numbers"),
        (table(y=NOISE[::-1]), {"target": "y", "positive": "1"}, "holds numbers"),
        (table(x=NOISE), {"task": "regression"}, "column 'label' has 0 numbers"),
        (table(w=[1] * 59 + [-2]), {"weights": "w"}, "line 61: the weight -2 in column 'w' is negative"),
        (table(w=[1, "NA"] * 30), {"weights": "w"}, "line 3: column 'w' is empty"),
        (table(y=[f"u{n}" for n in range(60)]), {"target": "y"}, "like an id"),
        ("x,label\n1,a\n2,a\n", {}, "only the class 'a'"),
        ("label\na\nb\n", {}, "no column besides the target"),
        (table(x=NOISE), {"target": "lable"}, "Did you mean 'label'"),
        (table(x=NOISE), {"drop": [9]}, "from 1 to 3"),
        (table(x=NOISE), {"target": "label", "drop": ["label"]}, "out of `drop`"),
        (table(x=NOISE), {"classes": {"one": ["a"], "two": ["c"]}}, "unknown label 'c'"),
        (table(x=NOISE), {"columns": ["a", "b"]}, "3 columns, but `columns` names 2"),
        ("x,y,y\n1,a,a\n2,b,b\n", {"target": "y"}, "Give the position"),
        ("dna,label\nacg,a\nac,b\n", {"letters": ["dna"]}, "line 3"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_wrong_target_or_column_is_refused(content, settings, said, refusal):
    assert said in refusal(content, **settings)


def test_many_numbered_classes_can_be_vouched_for(read):
    content = "x,label\n" + "".join(f"1,{y % 300}\n" for y in range(900))
    assert read(content, categorical=["label"]).summary.classes == 300


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ([7] * 60, "Constant"),
        ([""] * 60, "empty column"),
    ],
)
def test_a_misleading_column_is_named(cells, said, read):
    [warning] = read(table(suspect=cells)).summary.notes
    assert said in warning
    assert "'suspect'" in warning
    assert "noise" not in warning


def test_ordinary_columns_raise_no_warning(read):
    random = np.random.default_rng(1)
    content = table(salary=random.choice(10**5, 60, replace=False), city=random.choice(list("uvw"), 60))
    assert read(content).summary.notes == ()


def test_a_tiny_class_is_named(read):
    assert "'rare' has 2 rows" in read(table(label=["a", "b"] * 29 + ["rare"] * 2)).notes


def test_fold_and_group_columns_are_ranked_and_are_no_features(read, refusal):
    content = "x,Fold,group,label\n1,10,b,a\n2,9,a,b\n3,-1,b,a\n"
    result = read(content, SplitRequirements(folds="fold", groups="group"))
    assert result.table.columns == ("x",)
    assert {name: ranks.tolist() for name, ranks in result.table.set_aside.items()} == {
        "fold": [2, 1, 0],
        "group": [1, 0, 1],
    }
    assert "line 3: column 'Fold' is empty" in refusal(
        content.replace("9", ""), requirements=SplitRequirements(folds="fold")
    )
    assert "unknown column 'site'" in refusal(content, requirements=SplitRequirements(groups="site"))
    assert "is the target" in refusal(content, target="label", requirements=SplitRequirements(groups="label"))


def test_a_local_file_is_read_again_only_when_it_changes(home, tmp_path):
    path = tmp_path / "churn.csv"
    with pytest.raises(InputError, match="does not exist"):
        describe(DatasetSpec(target="label", path=path), home)
    path.write_text("x,label\n1,a\n2,b\n")
    [first] = describe(DatasetSpec(target="label", path=path), home)
    written = home.table(first.content_hash).stat()
    [renamed] = describe(DatasetSpec(target="label", path=path, name="other"), home)
    assert (renamed.name, home.table(renamed.content_hash).stat().st_ino) == ("other", written.st_ino)
    path.write_text("x,label\n1,a\n3,b\n")
    assert describe(DatasetSpec(target="label", path=path), home)[0].content_hash != first.content_hash
    with pytest.raises(InputError, match="update `sha256`"):
        describe(DatasetSpec(target="label", path=path, sha256="a" * 64), home)


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["Yes", "Yes", "yes", "YES", "No", "No", "no"], ("No", "Yes")),
        (["1", "1.0", "+1", "0", "0.00"], ("0", "1")),
        (["y", "Y", "Y", "N"], ("N", "Y")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["a", "A", "b", "B"], ("A", "B", "a", "b")),
        (["Aaa", "AAA", "mW", "MW"], ("AAA", "Aaa", "MW", "mW")),
    ],
)
def test_spellings_are_one_class_or_level_unless_their_case_has_a_meaning(spellings, classes, read):
    cells = np.resize(spellings, 56)
    assert read(table(label=cells)).table.classes == classes
    assert read(table(x=cells), categorical=["x"]).table.levels[1] == classes


def test_spellings_can_be_kept_apart_or_gathered(read):
    content = table(label=["Yes", "yes", "no"] * 20, city=["Oslo", "oslo"] * 30)
    apart = read(content, classes={"big": ["Yes"], "small": ["yes"], "no": ["no"]}, keep=["city"])
    assert (apart.summary.classes, apart.table.levels[1]) == (3, ("Oslo", "oslo"))
    assert read(content, classes={"p": ["Yes"], "q": ["no"]}).summary.class_counts == {"p": 40, "q": 20}


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("true", "false", "true"),
        ("Yes", "No", "Yes"),
        ("1", "0", "1"),
        ("1.0", "-1.0", "1.0"),
        ("a", "b", "b"),
    ],
)
def test_the_positive_class_is_the_one_that_says_yes_or_else_the_rarer(common, rare, positive, read):
    assert read(table(label=[common, common, rare] * 20)).summary.positive == positive


def test_the_open_ends_of_a_scale_are_numbers(read, refusal):
    result = read(
        table(children=[0, 1, 2, "3+"] * 15, years=["<1", 1, 7, 20, ">20"] * 12, lead=["<0.05", 0.05] * 30)
    )
    assert result.column("children")[:4] == [0, 1, 2, 3]
    assert result.column("years")[:5] == [0, 1, 7, 20, 21]
    assert result.column("lead")[:2] == [0.04, 0.05]
    assert "'3+' as 3" in result.notes
    assert "'>5'" in refusal(table(x=[*range(59), ">5"]))


def test_every_unreadable_column_is_named_at_once(refusal):
    said = refusal(table(x=[*range(59), "many"], z=[*range(59), "few"]))
    assert "'many'" in said
    assert "'few'" in said


def test_times_with_and_without_a_zone_are_not_mixed(refusal):
    content = table(at=["2024-01-01 10:00+09:00", "2024-01-01 11:00"] * 30)
    assert "with a zone" in refusal(content)
    assert "with a zone" in refusal(content, requirements=SplitRequirements(time="at"))


@pytest.mark.parametrize(
    ("cells", "settings", "leaning", "task"),
    [
        (NOISE, {}, None, "regression"),
        (NOISE, {}, "classification", "regression"),
        ([1, 2, 3, 4, 5] * 12, {}, None, "classification"),
        ([1, 2, 3, 4, 5] * 12, {}, "regression", "regression"),
        ([1, 2, 3, 4, 5] * 12, {"task": "regression"}, "classification", "regression"),
        ([1, 2, 3, 4, 5] * 12, {"categorical": ["y"]}, "regression", "classification"),
    ],
)
def test_the_task_is_inferred_and_said(cells, settings, leaning, task, read):
    result = read(table(y=cells, noise=NOISE[::-1]), SplitRequirements(task=leaning), target="y", **settings)
    assert result.summary.task == task
    assert ("task" in result.notes) == (not settings)
    if task == "regression":
        assert (result.table.target.tolist(), result.table.classes) == (list(cells), ())


def test_amounts_and_weights_are_read_like_any_numbers(read):
    content = 'x;w;price\n1;0,5;"1.200,50 €"\n2;1;NA\n3;0;900 €\n4;2;80 €\nTotal;3,5;"2.180,50 €"\n'
    result = read(content, target="price", task="regression", weights="w")
    assert (result.table.target.tolist(), result.table.weights.tolist()) == ([1200.5, 900, 80], [0.5, 0, 2])
    assert (result.table.columns, result.summary.target_range) == (("x",), (80, 1200.5))
    assert "sums up the others" in result.notes
    assert result.hash != read(content, target="price", task="regression", drop=["w"]).hash


@pytest.mark.parametrize(("heaviest", "doubts"), [(20, 0), (999_999, 1)])
def test_weights_that_leave_a_few_rows_to_decide_are_doubted(heaviest, doubts, read):
    content = table(w=[heaviest, *[1] * 59])
    found = read(content, target="label", weights="w").summary.warnings
    assert [("no more than 1 of equal weight" in each, ">99%" in each) for each in found] == [
        (True, True)
    ] * doubts
