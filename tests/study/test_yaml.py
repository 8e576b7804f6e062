import pytest
from hypothesis import given
from hypothesis import strategies as st

import bench
from bench._study.loading import load_study
from bench._yaml import as_yaml, parse_yaml

PLAIN = "datasets: [sklearn-iris]\nlearners: [lda]\n"


def nested_aliases(first, entry):
    lines = [f"  - &a{level} {entry.replace('A', f'*a{level - 1}')}\n" for level in range(1, 70)]
    return f"description:\n  - &a0 {first}\n" + "".join(lines)


PAST_A_LIMIT = {
    "aliases": (nested_aliases("[x]", "[A, A, A, A, A, A, A, A, A]"), "1,000,000 characters"),
    "merges": (nested_aliases("{x: 1}", "{<<: [A, A, A, A]}"), "1,000,000 characters"),
    "long-alias": (f"description: [&a {'x' * 20_000}{', *a' * 60}]", "1,000,000 characters"),
    "deep-aliases": (nested_aliases("[x]", "[A]"), "50 levels"),
    "own-anchor": ("description: &a [*a]", "inside its own anchor"),
    "brackets": ("description: " + "[" * 5000 + "]" * 5000, "50 levels"),
    "dashes": ("description:\n" + "- " * 5000 + "x", "50 levels"),
    "large-file": ("#" * 1_000_000, "1 MB"),
    "long-number": ("job_timeout: " + "9" * 400, "100 digits"),
    "longer-number": ("seed: " + "9" * 5000, "100 digits"),
    "long-duration": (f"job_timeout: {'9' * 400}s", "100 years"),
    "long-clock": (f"job_timeout: {'9' * 5000}:00:00", "100 years"),
    "infinite": ("job_timeout: 1e999", "100 years"),
    "not-a-number": ("job_timeout: !!float .nan", "expected a duration"),
    "wrong-tag": ("seed: !!int x", "no int"),
    "wrong-date": ("seed: !!timestamp x", "no timestamp"),
    "equal-keys": ("description: {2.1: a, 2.10: b}", "quote them"),
    "long-value": (f"description: [{'x, ' * 3000}]", "description"),
    "many-mistakes": (f"steps: {{{', '.join(f'k{n}: 1' for n in range(500))}}}", "steps"),
}


@pytest.mark.parametrize(("text", "message"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_in_a_few_lines(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(PLAIN + text)
    with pytest.raises(bench.InputError, match=rf"study\.yaml.*{message}") as raised:
        bench.plan(tmp_path / "study.yaml")
    assert len(str(raised.value)) < 8000


def test_anchors_and_merges_work(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "learners: [lda]\ndatasets:\n  - &a {path: a.csv, target: y, drop: [id]}\n  - {<<: *a, path: b.csv}"
    )
    datasets = load_study(tmp_path / "study.yaml").study.datasets
    assert [(each.name, each.drop) for each in datasets] == [("a", ("id",)), ("b", ("id",))]


def test_a_label_stays_as_typed_and_a_number_stays_a_number(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "datasets: [{path: a.csv, target: 1e3, classes: {1.50: [2.10, +1], old: [2.1]}}]\n"
        "learners: [lda]\nsteps: {ro: {quantile: 0.90}}\nresampling: {test_fraction: .50, iterations: 1_0}"
    )
    file = load_study(tmp_path / "study.yaml")
    [dataset] = file.study.datasets
    assert (dataset.target, dataset.classes) == ("1e3", {"1.50": ("2.10", "+1"), "old": ("2.1",)})
    assert (file.study.resampling.test_fraction, file.study.resampling.iterations) == (0.5, 10)
    (tmp_path / "study.yaml").write_text(file.text)
    assert load_study(tmp_path / "study.yaml").study == file.study


SCALARS = st.one_of(
    st.text("0123456789.e+-_:<~ nulyestrT", max_size=6),
    st.integers(-9, 9),
    st.booleans(),
    st.floats(allow_nan=False),
)


@given(st.dictionaries(st.text("01e.ab"), st.lists(SCALARS, max_size=4), max_size=3))
def test_what_is_written_reads_back_the_same(content):
    assert repr(parse_yaml(as_yaml(content).encode(), "text")) == repr(content)
