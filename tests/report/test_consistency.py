"""On random grids with failures and holes, no two statements of the main page contradict each other."""

import re
import zlib

import numpy as np
import pytest

from bench import _analysis_stages
from bench._analysis.stored import StoredRun
from bench._report.answer import findings
from bench._report.build import SECTIONS
from bench._report.paper.files import paper_files
from bench._report.parts import ReportTable
from bench._report.text import leaderboard_lines
from bench._store.database import refresh_database
from bench._store.result_rows import ControlTest
from bench._wording import score_text
from tests.support.synthetic import Learner, Study, add_run, failure

_NAME = re.compile(r"L\d(?: \(\w+\))?")
_REVERSED = {"better": "worse", "worse": "better"}


def random_run(home, seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    def happens(chance, *identity):
        return zlib.crc32(repr((seed, identity)).encode()) / 2**32 < chance

    def adjust(job):
        pipeline = job["learner"], job["variant"]
        if (
            happens(crashes, *job.values())
            or happens(crashes, pipeline)
            or happens(crashes, pipeline, job["dataset"])
        ):
            return failure()
        is_undefined = happens(undefined, job["dataset"], job["iteration"]) or happens(
            undefined, *job.values(), "auc"
        )
        return {"auc": None} if is_undefined else None

    def is_asked(job):
        return not happens(narrowing, job["dataset"], job["learner"])

    crashes, undefined, holes, narrowing = (
        pick(0, 0.1, 0.3, 0.6),
        pick(0, 0.1),
        pick(0, 0, 0.03, 0.3),
        pick(0, 0, 0.2),
    )
    learners = {
        f"L{number}": Learner(
            pick(0.1, 0.12, 0.2, 0.5, 0.6), pick(0.001, 0.1), effects={"pca": pick(-0.08, 0, 0.1)}
        )
        for number in range(pick(1, 2, 3, 4))
    }
    study = Study(
        learners,
        tuple(f"set{number}" for number in range(pick(1, 1, 2, 3, 12))),
        pick(("none",), ("none", "pca")),
        pick(1, 2, 6, 10),
        name=f"grid-{seed}",
        interaction=pick(0, 0.05),
        metric=pick("error", "auc"),
        compare=pick({}, {"control": "L0"}, {"control": "L0", "rope": 0.05}, {"rope": 0.02}),
        adjust=adjust,
    )
    return add_run(
        home, study, selected=is_asked, lost=lambda job: happens(holes, *job.values(), "lost"), stages=()
    )


def pair_verdicts(tables, control):
    """Every verdict that a table shows, as (data set or None, first, second, verdict)."""
    for name in ("pairs", "dataset-tests"):
        for row in tables.get(name, []):
            yield row.get("Data set"), row["First"], row["Second"], row["Verdict"]
    for name in ("control", "control-per-dataset"):
        for row in tables.get(name, []):
            yield row.get("Data set"), row["Pipeline"], control, row["Verdict"]
    for row in tables.get("effects", []):
        yield row["Data set"], f"{row['Learner']} ({row['Variant']})", row["Learner"], row["Verdict"]


def check(stored):
    found = findings(stored)
    parts = [part for anchor, _, make in SECTIONS if anchor != "papers" for part in make(stored)]
    tables = {
        part.name: [{column.heading: column.text(row) for column in part.columns} for row in part.rows]
        for part in parts
        if isinstance(part, ReportTable)
    }
    assert not re.search(r"\b(nan|None|inf)\b(?! of the)", f"{[finding.text for finding in found]}{tables}")
    board = {row.label: vars(row) for row in stored.leaderboard}
    if stored.comparison("all") is None:
        assert not any(row["rank"] for row in board.values())
        assert {finding.topic for finding in found} <= {"Best", "Incomplete"}
        return 0
    datasets = stored.comparison().datasets
    scopes = {None: board}
    scopes |= {name: {row.label: vars(row) for row in rows} for name, rows in stored.dataset_scores.items()}
    control = next((row.control for row in stored.rows(ControlTest)), None)
    verdicts = {}
    for dataset, first, second, verdict in pair_verdicts(tables, control):
        # With one data set, a verdict on it is also the leaderboard's.
        scope = None if [dataset] == datasets and scopes[dataset].keys() == board.keys() else dataset
        assert verdicts.setdefault((scope, first, second), verdict) == verdict
        assert verdicts.setdefault((scope, second, first), _REVERSED.get(verdict, verdict)) == _REVERSED.get(
            verdict, verdict
        )
    for scope, rows in scopes.items():
        check_ranking(
            stored,
            rows,
            {key[1:] for key, verdict in verdicts.items() if key[0] == scope and verdict == "worse"},
            scope,
        )
    check_answer(found, board, verdicts, control)
    check_choice(stored, found, verdicts)
    printed = [_NAME.search(line)[0] for line in list(leaderboard_lines(stored))[2:]]
    assert printed == [row["Pipeline"] for row in tables["leaderboard"]] == list(board)
    return len(verdicts)


def check_ranking(stored, rows, beaten, dataset):
    sign = -1 if stored.coverage.higher_is_better else 1
    is_by_means = dataset or stored.comparison().ordered_by == "score"
    for loser, winner in beaten:
        assert (rows[loser]["among_best"], rows[loser]["rank"] > 1) == (False, True)
        assert not is_by_means or sign * rows[winner]["score"] < sign * rows[loser]["score"]
    for name, row in rows.items():
        assert (row["rank"] is None) == (row["score"] is None)
        if row["rank"] is None:
            assert not row["among_best"]
        elif row["among_best"] is False and dataset is None:
            assert (name, row["beaten_by"]) in beaten
        if dataset and row["rank"]:
            assert row["failures"] + row["unscored"] < row["iterations"]
        if row["score_low"] is not None:
            assert row["score_low"] - 1e-12 <= row["score"] <= row["score_high"] + 1e-12


def check_answer(found, board, verdicts, control):
    texts = {}
    for finding in found:
        texts.setdefault(finding.topic, []).append(finding.text)

    def names(topic, until):
        return _NAME.findall(texts[topic][0].split(until)[0]) if topic in texts else []

    assert names("Ruled out", " ruled out") == [
        n for n, row in board.items() if row["rank"] and row["among_best"] is False
    ]
    for text in texts.get("Control", []):
        if claim := re.match(
            r"(?:(Better|Worse|Equivalent) (?:than|to)|(No clear difference) from) .*?: (.*)", text
        ):
            assert {verdicts[None, name, control] for name in _NAME.findall(claim[3])} == {
                (claim[1] or claim[2]).lower()
            }
    for topic in ("Best", "Ruled out", "Control"):
        text = " ".join(texts.get(topic, []))
        for name in _NAME.findall(text):
            if name in board:
                assert not board[name]["failures"] or "failed job" in text
            else:
                assert f"{name}, is not among the ranked" in text


def check_choice(stored, found, verdicts):
    choice, texts = stored.choice, [finding.text for finding in found if finding.topic == "Best"]
    tied = [row.label for row in stored.leaderboard if row.among_best]
    if stored.coverage.unasked or stored.coverage.missing:
        assert (choice.pipeline, "recommends nothing" in texts[0]) == (None, True)
        return
    taken = stored.ranked[choice.pipeline]
    assert f"of {taken.label} is {score_text(taken.score)}" in " ".join(texts)
    assert stored.coverage.loss(choice.promised) >= stored.coverage.loss(taken.score) - 1e-9
    assert texts[0].startswith("Use") == (choice.reason == "clear_winner")
    assert texts[0].startswith(("Use", "Keep", "No clear winner"))
    if choice.reason == "clear_winner":
        assert (tied, taken.rank, taken.failures) == ([taken.label], 1, 0)
    if " are statistically tied" in texts[0]:
        assert _NAME.findall(texts[0]) == tied
        assert _NAME.search(texts[1])[0] == taken.label
    if stored.control in stored.ranked and choice.reason != "no_skill":
        control = str(stored.control)
        sound = [row.label for row in stored.ranked.values() if not row.failures]
        better = [name for name in sound if verdicts.get((None, name, control)) == "better"]
        assert taken.label in (better or [control])
        assert (choice.reason == "control_stays") == (not better)
    for test in (row for row in stored.rows(ControlTest) if row.verdict):
        assert test.gain_low - 1e-9 <= test.gain <= test.gain_high + 1e-9
        if test.verdict == "equivalent":
            assert -test.rope - 1e-6 <= test.gain_low <= test.gain_high <= test.rope + 1e-6
        if test.verdict == "better":
            assert (test.gain_low > -1e-6, test.gain > test.rope) == (True, True)


def test_naming_a_control_changes_nobodys_place_among_the_best(home):
    learners = {f"L{number}": Learner(0.2 + 0.03 * number) for number in range(6)}
    boards = [
        [
            row.among_best
            for row in StoredRun(home, add_run(home, Study(learners, compare=compare))).leaderboard
        ]
        for compare in ({}, {"control": "L0"}, {"control": "L3"})
    ]
    assert boards == [boards[0]] * 3
    assert set(boards[0]) == {True, False}


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 120), marks=pytest.mark.slow_fault)], ids=len
)
def test_no_two_statements_contradict_each_other(home, seeds):
    runs = [random_run(home, seed) for seed in seeds]
    refresh_database(home)
    verdicts = 0
    for run in runs:
        _analysis_stages.analyse(home, run)
        stored = StoredRun(home, run)
        verdicts += check(stored)
        assert bool(dict(paper_files(stored))) == bool(stored.comparison() and stored.ranked)
    assert verdicts > 5 * len(runs), "the grids must give verdicts to check"
