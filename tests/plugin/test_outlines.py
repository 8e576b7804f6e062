"""What a DAG keeps of its study while the file has an error."""

import os

import pytest

from benchgrid_airflow._outlines import outlines, outlines_for_dag
from tests.support.studies import write_study


def outline_of(home, path):
    [outline] = [each for each in outlines(home) if each.path == path]
    return outline


@pytest.mark.parametrize("typo", ["learners: [lda\n", "sedd: 1\n", "\0"])
def test_the_name_schedule_and_form_of_its_last_sound_version(home, typo):
    path = write_study(home.studies, name="declared", schedule="@daily").rename(home.studies / "file.yaml")
    sound = outline_of(home, path)
    path.write_text(path.read_text() + typo)
    broken = outline_of(home, path)
    assert str(path) in broken.error
    assert broken.model_copy(update={"error": None}) == sound
    assert (sound.name, sound.schedule, sound.learners) == ("declared", "@daily", ["lda"])


@pytest.mark.parametrize(("schedule", "kept"), [("@daily", "@daily"), ("0 0 31 2 *", None), ([1], None)])
def test_a_file_that_was_never_sound_keeps_a_valid_schedule(home, schedule, kept):
    outline = outline_of(home, write_study(home.studies, learners=["lad"], schedule=schedule))
    assert (outline.name, outline.schedule, "Did you mean 'lda'" in outline.error) == ("tiny", kept, True)


def test_a_second_study_of_one_name_is_broken_and_leaves_the_first_alone(home):
    first = write_study(home.studies, name="one")
    second = home.studies / "two.yaml"
    second.write_text(first.read_text())
    assert (outline_of(home, first).name, outline_of(home, first).error) == ("one", None)
    assert outline_of(home, second).name == "two"
    assert "is called one too" in outline_of(home, second).error


def test_a_file_that_cannot_be_read_holds_up_no_other_study(home):
    write_study(home.studies, schedule={"assets": ["table"]})
    os.mkfifo(home.studies / "pipe.yaml")
    assert "it is a pipe" in outline_of(home, home.studies / "pipe.yaml").error
    [own] = outlines_for_dag(home, "tiny")
    assert (own.error, own.schedule.assets[0].name) == (None, "table")
