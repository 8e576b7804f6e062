"""A weekly study under random events. The model in place is whole, and never clearly worse than the last."""

import hashlib
import random

import numpy as np
import pandas as pd
import pytest

import bench
from bench._analysis.stored import StoredRun
from bench._publishing.stage import publish_choice
from bench._runs.housekeeping.pruning import prune
from tests.support.killing import call_and_kill
from tests.support.studies import rows
from tests.support.weekly import RIDGE, STUMP, Weekly, clean_rmse, deliveries


def _in_days(column, change, length=7):
    def fault(frame, first):
        is_hit = (frame.index >= first) & (frame.index < first + length)
        return frame.assign(**{column: frame[column].mask(is_hit, change(frame[column]))})

    return fault


# Each takes the table and the first day of the week in which it struck.
FAULTS = {
    "cents for a day": _in_days("minutes", lambda x: x * 100, 1),
    "cents": _in_days("minutes", lambda x: x * 100),
    "blank": _in_days("distance", lambda x: x * np.nan),
    "other unit": _in_days("distance", lambda x: x * 1000),
    "shuffled labels": _in_days("minutes", lambda x: x.to_numpy()[::-1]),
    "far dates": _in_days("day", lambda x: x + pd.Timedelta(days=13149), 1),
    "backfill": lambda frame, first: _in_days("distance", lambda x: x * 0, 21)(frame, first - 21),
    "removed": lambda frame, first: frame.drop(columns="stops", errors="ignore"),
    "renamed": lambda frame, first: frame.rename(columns={"rain": "snow"}),
    "truncated": lambda frame, first: frame[frame.index < 28],
    "loaded twice": lambda frame, first: pd.concat([frame, frame[frame.index >= first]]),
    "leak": lambda frame, first: frame.assign(billed=frame["minutes"] * 2, paid=frame["minutes"] * 3),
}
EVENTS = ["week"] * 5 + ["day", "again", "edit", "new name", "kill", "prune", "rollback", "accept"]


@pytest.mark.slow_fault
@pytest.mark.parametrize("has_champion", [False, True], ids=["refit", "champion"])
@pytest.mark.parametrize("seed", range(3))
def test_random_events(home, tmp_path, seed, has_champion):
    draw, weekly = random.Random(seed * 2 + has_champion), Weekly(home, tmp_path)
    days, fault, story, rejected = 42, None, [], set()
    assert weekly.run(deliveries(days), learners=[STUMP if has_champion else RIDGE]).published
    champion = [{"name": "champion", "model": "eta.model"}] if has_champion else []
    weekly.settings |= {
        "learners": [*champion, RIDGE],
        "compare": {"control": "champion"} if champion else {},
    }
    rmse = clean_rmse(weekly.model)
    for _ in range(16):
        event = draw.choice(EVENTS if fault else [*EVENTS, *draw.sample(sorted(FAULTS), 6)])
        if fault and draw.random() < 0.4:
            event, fault = "repair", None
        story.append(event)
        if event in FAULTS:
            fault = (FAULTS[event], days)
        days += 7 * (event in ("week", "kill", *FAULTS)) + (event == "day")
        if event == "edit":
            weekly.settings["learners"] = [*champion, *draw.choice([[RIDGE], [STUMP], [RIDGE, STUMP]])]
        elif event == "new name":
            weekly.settings["datasets"][0]["name"] += "x"
        elif event == "prune":
            prune(home, 1, ())
        elif (
            event == "rollback"
            and weekly.previous.exists()
            and weekly.previous.read_bytes() != weekly.model.read_bytes()
        ):
            rejected.add(weekly.card["identity"])
            weekly.roll_back()
            rmse = clean_rmse(weekly.model)
        elif event == "accept" and not fault and RIDGE in weekly.settings["learners"]:
            # Accepting a fault or a weak learner is the user's word that a worse model is wanted.
            weekly.analyse(deliveries(days))
            weekly.accept()

        frame = fault[0](deliveries(days), fault[1]) if fault else deliveries(days)
        if has_champion and not {"stops", "rain"} <= set(frame):
            with pytest.raises(bench.InputError, match="champion: its model needs"):
                weekly.analyse(frame)
            continue
        run_id = weekly.analyse(frame)
        if event == "kill":
            call_and_kill(draw.randrange(10), publish_choice, home, weekly.path, run_id, print)
            assert clean_rmse(weekly.model) < 1.25 * rmse, story
        outcome = weekly.publish().outcome
        before, rmse = rmse, clean_rmse(weekly.model)
        assert rmse < 1.25 * before, (story, outcome)
        assert weekly.card["sha256"] == hashlib.sha256(weekly.model.read_bytes()).hexdigest(), story
        assert weekly.card["identity"] not in rejected, story
        if event == "week" and not (fault or has_champion) and RIDGE in weekly.settings["learners"]:
            assert outcome == "published", (story, StoredRun(home, run_id).alarms)
    assert rows("SELECT count(*) FROM publications") == rows("SELECT count(*) FROM runs")


@pytest.mark.slow_fault
def test_fifty_calm_weeks_publish(home, tmp_path):
    weekly, outcomes = Weekly(home, tmp_path), []
    for week in range(6, 56):
        outcomes.append(weekly.run(deliveries(7 * week, seed=3)).outcome)
        if StoredRun(home, weekly.run_id).alarms:
            weekly.accept()
        if week % 10 == 0:
            prune(home, 2, ())
    assert outcomes.count("published") >= 49, outcomes
