"""What a DAG keeps of its study while the file has an error."""

import os

import pytest

from benchgrid_airflow._study_summaries import study_summaries, summaries_for_dag
from tests.support.studies import write_study


def summary_of(home, path):
    [summary] = [each for each in study_summaries(home) if each.path == path]
    return summary


@pytest.mark.parametrize("typo", ["learners: [lda\n", "sedd: 1\n", "\0"])
def test_the_name_schedule_and_form_of_its_last_valid_version(home, typo):
    path = write_study(home.studies, name="declared", schedule="@daily").rename(home.studies / "file.yaml")
    sound = summary_of(home, path)
    path.write_text(path.read_text() + typo)
    broken = summary_of(home, path)
    assert str(path) in broken.error
    assert broken.model_copy(update={"error": None}) == sound
    assert (sound.name, sound.schedule, sound.learners) == ("declared", "@daily", ["lda"])


@pytest.mark.parametrize(("schedule", "kept"), [("@daily", "@daily"), ("0 0 31 2 *", None), ([1], None)])
def test_a_file_that_was_never_valid_keeps_a_valid_schedule(home, schedule, kept):
    summary = summary_of(home, write_study(home.studies, learners=["lad"], schedule=schedule))
    assert (summary.name, summary.schedule, "Did you mean 'lda'" in summary.error) == ("tiny", kept, True)


def test_a_second_study_of_one_name_is_broken_and_leaves_the_first_alone(home):
    first = write_study(home.studies, name="one")
    second = home.studies / "two.yaml"
    second.write_text(first.read_text())
    assert (summary_of(home, first).name, summary_of(home, first).error) == ("one", None)
    assert summary_of(home, second).name == "two"
    assert "is called one too" in summary_of(home, second).error


def test_a_file_that_cannot_be_read_holds_up_no_other_study(home):
    write_study(home.studies, schedule={"assets": ["table"]})
    os.mkfifo(home.studies / "pipe.yaml")
    assert "it is a pipe" in summary_of(home, home.studies / "pipe.yaml").error
    [own] = summaries_for_dag(home, "tiny")
    assert (own.error, own.schedule.assets[0].name) == (None, "table")
