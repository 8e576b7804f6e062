import json

import numpy as np
import pandas as pd
import pytest
import typer
from scipy import stats
from typer.testing import CliRunner

from bench._analysis.compare import compare
from bench._cli import compare as command
from bench._errors import InputError
from tests.support.studies import benchgrid

SCORES = pd.DataFrame(
    np.random.default_rng(5).uniform(0.1, 0.2, (12, 3)) + np.array([0.2, 0, 0.01]), columns=[*"abc"]
)
SCORES = SCORES.round(6)


def run(*arguments):
    app = typer.Typer()
    app.command()(command.compare)
    return CliRunner().invoke(app, [*map(str, arguments), "--lower-is-better"], catch_exceptions=False)


def test_the_result_agrees_with_scipy():
    result = compare(SCORES)
    assert result["friedman"]["p"] == pytest.approx(stats.friedmanchisquare(*SCORES.T.to_numpy()).pvalue)
    raw = [stats.wilcoxon(SCORES[pair["a"]], SCORES[pair["b"]]).pvalue for pair in result["pairs"]]
    assert [pair["wilcoxon_holm_p"] for pair in result["pairs"]] == pytest.approx(
        [3 * raw[0], 3 * raw[0], raw[2]]
    )
    assert (result["decided_by"], [set(group) for group in result["groups"]]) == ("wilcoxon", [{"b", "c"}])


def test_higher_is_better_turns_the_ranks_round():
    assert compare(1 - SCORES, higher_is_better=True) == compare(SCORES)
    assert next(iter(compare(SCORES, higher_is_better=True)["mean_ranks"])) == "a"


@pytest.mark.parametrize(("scores", "p"), [([[1, 1]] * 3, 1.0), ([[1, 2]] * 4, stats.chi2.sf(4, 1))])
def test_two_methods_that_tie_or_always_differ_give_valid_json(scores, p):
    result = json.loads(json.dumps(compare(pd.DataFrame(scores)), allow_nan=False))
    assert result["friedman"]["p"] == pytest.approx(p)


def test_a_first_column_of_text_names_the_blocks():
    assert compare(SCORES.rename(index="set {}".format).reset_index()) == compare(SCORES)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (SCORES[["a"]], "1 column"),
        (SCORES[:1], "1 row"),
        (pd.DataFrame(), "0 rows"),
        (SCORES.set_axis([*"aab"], axis=1), "called 'a'"),
        (SCORES.assign(b=SCORES.b.drop(3)), "column 'b' has 'nan' in row '3'"),
        (SCORES.assign(c=np.inf), "column 'c' has 'inf'"),
    ],
)
def test_a_wrong_table_is_refused(scores, message):
    with pytest.raises(InputError, match=message):
        compare(scores)


NAMED = SCORES.rename(index="set{}".format).rename_axis("name")


@pytest.mark.parametrize(
    "content",
    [
        SCORES.to_csv(index=False).encode(),
        SCORES.to_csv().encode(),
        NAMED.to_csv(sep=";", decimal=",").encode("utf-8-sig"),
        NAMED.to_csv(sep="\t").encode("utf-16"),
        f"Table 3: errors\n\n{NAMED.to_csv()}Average,0.3,0.1,0.2\n".encode(),
        SCORES.rename(index=lambda row: 7 * row + 31).rename_axis("task_id").to_csv().encode(),
        NAMED.assign(Mean=0.2).to_csv().encode(),
        NAMED.to_parquet(),
    ],
    ids=["plain", "index", "semicolons", "utf-16", "title and means", "ids", "column of means", "parquet"],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "scores").write_bytes(content)
    assert json.loads(run(tmp_path / "scores", "--format", "json").stdout) == compare(SCORES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("set,a,b\nx,0.1,0.2\ny,,0.3\nz,0.2,0.1\n", r"line 3: column 'a' has no score.*--drop"),
        ("set,a,b\nx,0.1,0.2\ny,0.2,timeout\nz,0.2,0.1\n", "line 3: 'timeout' in column 'b'"),
        ("a,b,c\n0.1 to 0.2,0.1,0.2\n0.3 ± 0.1,0.2,0.1\n", "line 2: '0.1 to 0.2' in column 'a'"),
        ("a,b,c\nfailed,0.1,0.2\nfailed,0.3,0.2\n0.3,0.2,0.1\n", "line 2: 'failed' in column 'a'"),
        ("set,a,b\nx,10%,0.2\ny,20%,0.3\n", "only some columns"),
        ("set,a,b\nx,inf,0.2\ny,0.1,0.3\n", r"line 2: 'inf' in column 'a' is infinite.*--decimal\.$"),
        ("dataset,method,error\nx,a,0.1\nx,b,0.2\n", "scores.csv: a comparison needs"),
        (None, "cannot be read"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place(tmp_path, text, message):
    if text:
        (tmp_path / "scores.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        run(tmp_path / "scores.csv")


def test_a_column_that_is_left_out_is_named_and_can_be_kept(tmp_path):
    (tmp_path / "ranks.csv").write_text("[red]a,b,c\n1,2,3\n2,1,3\n3,1,2\n")
    guessed, kept = run(tmp_path / "ranks.csv"), run(tmp_path / "ranks.csv", "--numeric", "1")
    assert "'[red]a' is left out" in guessed.stderr
    assert "--numeric 1" in guessed.stderr
    assert "[red]a" in kept.stdout
    assert "too few blocks to decide; needs 7" in kept.stdout


def test_winning_ten_of_ten_against_nine_rivals_is_significant_for_a_control():
    scores = pd.DataFrame(np.random.default_rng(0).uniform(0.2, 0.3, (10, 10))).assign(mine=0.1).iloc[:, 1:]
    result = compare(scores, control="mine", rope=0.01)
    assert (result["among_best"], result["decided_by"]) == (["mine"], "nemenyi")
    for row in result["control"]["comparisons"]:
        assert (row["verdict"], row["holm_p"]) == ("worse", pytest.approx(9 * 2 / 1024))
        assert row["chance_worse"] > 0.99
    assert max(result["elo"], key=lambda name: result["elo"][name]["rating"]) == "mine"


@pytest.mark.parametrize(
    ("options", "message"), [({"control": "B"}, "mean 'b'"), ({"rope": -1}, "rope must")]
)
def test_a_wrong_control_or_rope_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare(SCORES, **options)


def test_the_command_prints_the_verdict_the_ratings_and_the_control(tmp_path):
    SCORES.to_csv(tmp_path / "scores.csv", index=False)
    printed = run(tmp_path / "scores.csv", "--control", "a", "--rope", "0.01").stdout
    for part in ("a is ruled out", "Elo (95% interval)", "Against a", "up to 0.01 count as equal"):
        assert part in printed


def test_counts_of_wins_sizes_and_mixed_metrics_do_not_pass_for_scores(tmp_path):
    lines = [
        f"d{n},{'auc' if n % 2 else 'rmse'},{0.8 if n % 2 else 5},{0.7 if n % 2 else 6},{n + 20}"
        for n in range(8)
    ]
    (tmp_path / "s.csv").write_text("\n".join(["dataset,metric,mine,old,n_features", *lines, "Wins,,8,0,"]))
    benchgrid("compare", tmp_path / "s.csv", "--higher-is-better", expect=2)
    result = json.loads(benchgrid("compare", tmp_path / "s.csv", "--format", "json").stdout)
    assert (result["friedman"]["statistic"], result["mean_ranks"]) == (8, {"mine": 1, "old": 2})
