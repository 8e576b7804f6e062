"""Seeded sequences of run, edit, kill -9, prune, export and import, over three studies and two homes."""

import random
from collections import Counter

import pytest

from bench._home import Home
from bench._runs.housekeeping.archive import export_study, import_study
from bench._runs.housekeeping.pruning import prune
from bench._store.database import refresh_database
from bench._store.run_tables import runs_by_study
from tests.support.killing import call_and_kill
from tests.support.studies import compute, rows, scores, troubled, write_study

LEARNERS = ["gaussian_nb", troubled("none"), troubled("raise")]
# The first two have the same jobs, and every job that the second computes times out.
STUDIES = {"first": {}, "hasty": {"job_timeout": 1e-6}, "apart": {"datasets": ["sklearn-wine"]}}
HISTORY = """SELECT h.run_id, h.job_key, h.computed_by, status, error, train_seconds, o.predicted::VARCHAR
    FROM history h LEFT JOIN record_outputs o ON o.job_key = h.job_key AND o.run_id = h.computed_by"""


def run(home, path, options):
    compute(home, path, workers=1, **options)


class World:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.homes = [Home.open(folder / name) for name in ("here", "there")]
        self.done = Counter()
        # What any home has ever shown for a run and a job key.
        self.ledger = {}
        self.shown = {home: {"runs": {}, "history": set(), "results": {}} for home in self.homes}
        # Each archive with its study and the results that it must bring.
        self.archives = {}
        self.jobs = {}
        for study in STUDIES:
            self.edit(None, study)

    def step(self):
        home, study = self.chance.choice(self.homes), self.chance.choice(list(STUDIES))
        action = self.chance.choices(
            [self.run, self.edit, self.prune, self.export, self.import_], [5, 2, 2, 3, 4]
        )
        changed_study = action[0](home, study)
        self.check(home, changed_study, may_drop_runs=action[0] == self.prune)

    def call(self, kind, most_changes, function, *arguments):
        """Whether it ran to its end."""
        if self.chance.random() < 0.6:
            function(*arguments)
        elif call_and_kill(self.chance.randrange(most_changes), function, *arguments):
            self.done[f"killed {kind}"] += 1
            return False
        self.done[kind] += 1
        return True

    def edit(self, home, study):
        learners = self.chance.sample(LEARNERS, self.chance.randint(1, 3))
        resampling = {"iterations": self.chance.randint(1, 2)}
        write_study(self.folder, name=study, learners=learners, resampling=resampling, **STUDIES[study])
        self.jobs[study] = len(learners) * resampling["iterations"]
        self.done["edit"] += 1

    def run(self, home, study):
        options = self.chance.choice([{}, {}, {"fresh": True}, {"retry_failed": True}, {"iterations": 1}])
        is_whole = self.call("run", 30, run, home, self.folder / f"{study}.yaml", options)
        if is_whole and "iterations" not in options:
            assert rows(f"SELECT count(*) FROM results WHERE study = '{study}'", home) == [
                (self.jobs[study],)
            ]
        return study

    def prune(self, home, study):
        self.call("prune", 45, prune, home, self.chance.choice([1, 1, 2]), self.chance.choice([[], [study]]))

    def export(self, home, study):
        stored, path = runs_by_study(home), self.folder / f"{len(self.archives)}.zip"
        study = study if study in stored else min(stored, default=None)
        runs = stored.get(study)
        if runs and self.call("export", 3, export_study, home, study, runs, path):
            self.archives[path] = (study, {each for each in self.shown[home]["history"] if each[0] in runs})

    def import_(self, home, study):
        if not self.archives:
            return None
        path = self.chance.choice(list(self.archives))
        study, brought = self.archives[path]
        if self.call("import", 16, import_study, home, path):
            assert brought <= set(rows("SELECT run_id, job_key FROM history", home))
        return study

    def check(self, home, changed_study, may_drop_runs):
        refresh_database(home)
        before, history = self.shown[home], rows(HISTORY, home)
        runs = {
            run: (study, state) for run, study, state in rows("SELECT run_id, study, state FROM runs", home)
        }
        for run_id, key, *result in history:
            assert self.ledger.setdefault((run_id, key), result) == result
            assert result[-1] is not None
        now = {(run_id, key) for run_id, key, *_ in history}
        assert {each for each in before["history"] if each[0] in runs} <= now

        finished = {
            study: run for run, (study, state) in sorted(before["runs"].items()) if state == "finished"
        }
        assert set(finished.values() if may_drop_runs else before["runs"]) <= set(runs)

        results = {study: set() for study in STUDIES}
        for study, *result in rows("SELECT study, job_key, run_id, error FROM results", home):
            results[study].add(tuple(result))
        for study, earlier in before["results"].items():
            newest = max((run for run, (name, _) in runs.items() if name == study), default=None)
            if study != changed_study and newest == finished.get(study):
                # The rescue of a killed run may add results. Nothing may take one away.
                assert earlier <= results[study]
        names = "study, job_key, run_id"
        errors = rows(f"SELECT {names}, round(error, 9) FROM results ORDER BY ALL", home)
        for view in (
            f"SELECT {names}, round(value, 9) FROM scores WHERE metric = 'error'",
            f"SELECT {names}, round(avg((truth != predicted)::INT), 9) FROM predictions GROUP BY ALL",
        ):
            assert rows(f"{view} ORDER BY ALL", home) == errors
        self.shown[home] = {"runs": runs, "history": now, "results": results}


@pytest.mark.slow_fault
@pytest.mark.parametrize("seed", [2])
def test_no_sequence_changes_or_loses_a_result_that_a_kept_run_uses(tmp_path, seed):
    world = World(tmp_path, seed)
    for _ in range(45):
        world.step()
    print(world.done)
    assert {"run", "edit", "prune", "export", "import", "killed run"} <= set(world.done)
    errors = {(key, result[2]) for (_, key), result in world.ledger.items() if result[1] == "ok"}
    assert len(errors) == len({key for key, _ in errors}) > 0


@pytest.mark.slow_fault
@pytest.mark.parametrize("changes", [1, 3, 20])
def test_a_killed_prune_loses_nothing_and_the_next_one_frees_the_rest(stored, changes):
    compute(stored.home, write_study(stored.folder))
    before = scores()
    assert call_and_kill(changes, prune, stored.home, 1, [])
    refresh_database(stored.home)
    assert scores() == before
    prune(stored.home, 1, [])
    assert (scores(), rows("SELECT count(*) FROM records")) == (before, [(4,)])
