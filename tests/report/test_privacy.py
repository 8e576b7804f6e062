"""A mailed page holds no text of a setting or of an error, whatever that text looks like."""

import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import bench
from bench._report.answer import summary
from bench._study.safe_settings import safe_settings
from bench._study.spec import Study
from bench._wording import message_summary

SHAPES = ["{}", "/home/{}/x y/z.csv", "{}.example.org", "me@{}", "C:\\{}\\x", "a=b {}: c", "[{}]", "7d {}"]
LEARNERS = """
import warnings
from pathlib import Path
from sklearn.naive_bayes import GaussianNB

class Quiet(GaussianNB):
    def __init__(self, note=None, other=None, depth=1, kernel=None):
        super().__init__()
        self.note, self.other, self.depth, self.kernel = note, other, depth, kernel

class Noisy(Quiet):
    def fit(self, X, y):
        warnings.warn(f"{self.note} in {__file__}")
        return super().fit(X, y)

class Broken(Quiet):
    def fit(self, X, y):
        if self.depth > 1:
            raise OSError(f"{self.note} in {__file__}")
        return super().fit(X, y)

class Reader(Quiet):
    def fit(self, X, y):
        Path(self.note).read_text()
        return super().fit(X, y)
"""


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow_fault) for n in range(1, 4))])
def test_planted_texts_reach_the_terminal_but_not_the_page(home, tmp_path, seed):
    draw = random.Random(seed)

    def word():
        return "zq" + "".join(draw.choices(string.ascii_lowercase, k=6))

    def private():
        return draw.choice(SHAPES).format(word())

    folder = tmp_path / word()
    (folder / "parts").mkdir(parents=True)
    flowers = load_iris(as_frame=True).frame.astype({"target": "Int64"})
    flowers.loc[0, "target"] = None
    for part in (0, 1):
        flowers[part::2].to_csv(folder / "parts" / f"{part}.csv", index=False)
    folds, published = (folder / f"{word()}.csv" for _ in range(2))
    folds.write_text("fold\n" + "0\n1\n" * 75)
    published.write_text("dataset,method,error\nflowers,theirs,0.1\n")
    (folder / f"mine{seed}.py").write_text(LEARNERS)
    quiet, noisy, broken = (f"mine{seed}.{name}" for name in ("Quiet", "Noisy", "Broken"))

    entry = {"name": "flowers", "path": str(folder / "parts"), "target": "target", "splits": str(folds)}
    read_by_a_learner = tmp_path / f"{word()}.txt"

    # The second run changes every text, and so has edits, removed learners and an alarm.
    for depth in (1, 2):
        read_by_a_learner.write_text(private())
        notes = [private(), private()]
        learners = [
            {"name": "svm@v2", "use": quiet, "params": {"note": private(), "other": {word(): [private()]}}},
            {"name": "gridded", "use": noisy, "grid": {"note": [private(), private()], "kernel": ["rbf"]}},
            {"name": "broken", "use": broken, "params": {"note": private(), "depth": depth}},
            {
                "name": "searched",
                "use": {"classification": quiet, "regression": "sklearn.linear_model.Ridge"},
                "params": {"kernel": {"password": 97531}},
                "tune": {"note": notes},
                "start": {"note": notes[1]},
                "grid": {"other": [private()]},
                "forms": ["default", "tuned", "ensembled"],
            },
            {"name": "half", "use": broken, "params": {"note": private()}, "tune": {"depth": [1, 2]}},
            {"name": "reader", "use": f"mine{seed}.Reader", "params": {"note": str(read_by_a_learner)}},
            {"use": "ensemble", "params": {}},
        ]
        study = {
            "datasets": [entry | {"citation": "Fisher (1936)"}],
            "metric": "error",
            "external_scores": {"path": str(published), "score": "error", "citation": "Theirs (2020)"},
            "learners": learners,
            "tuning": {"evaluations": 2, "folds": 2},
        }
        (folder / "study.yaml").write_text(f"# {private()}\n{json.dumps(study)}")
        result = bench.run(folder / "study.yaml", workers=1)

    page = result.report
    files = [page, *page.parent.glob("tables/*"), *page.parent.glob("figures/*.svg")]
    files += page.parent.glob("paper/*")
    leaks = [line for file in files for line in file.read_text().splitlines() if "zq" in line]
    assert leaks == []
    assert "password: 97531" not in page.read_text()
    # A citation is written to be printed, and stands only where data are credited.
    citing = {file.name for file in files if "Fisher (1936)" in file.read_text()}
    assert citing == {"report.html", "credits.csv", "credits.tex", "references.bib"}
    for shown in (
        "svm@v2",
        "gridded[note=#2 kernel=rbf]",
        "searched[other=#1][tuned]",
        "regression: sklearn.linear_model.Ridge",
        "trials failed on the inner folds. The first: OSError",
        "UserWarning",
        "depth 1 to 2",
        "a file that the learner reads",
        "Alarms",
    ):
        assert shown in page.read_text()
    assert f"mine{seed}.py" in " ".join(summary(home, result.run_id))


def _keys(schema):
    return sorted({key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())})


TEXTS = st.builds(str.format, st.sampled_from(SHAPES), st.from_regex("zq[a-z0-9]{3}", fullmatch=True))
# `use` names code that is imported, and is shown.
KEYS = st.sampled_from([key for key in _keys(Study.model_json_schema()) if key != "use"])
VALUES = st.recursive(
    TEXTS | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
)


@given(KEYS, VALUES)
def test_no_setting_shows_a_text(key, value):
    assert "zq" not in json.dumps(safe_settings({key: value}))


@given(TEXTS, st.sampled_from(["", "1 of 2 trials failed on the inner folds. The first: "]))
def test_of_an_error_only_the_type_is_passed_on(text, start):
    assert message_summary(f"{start}OSError: {text}") == f"{start}OSError"
    assert message_summary(f"OSError: {text} on the inner folds. The first: {text}") == "OSError"


def test_an_address_is_no_number():
    assert "10.0" not in json.dumps(safe_settings({"host": "10.0.0.5", "ports": {"10.0.0.5": 22}}))
