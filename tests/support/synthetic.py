"""Seeded made-up runs, written through the store's own functions."""

import json
import re
import zlib
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np

from bench._analysis.stored import StoredRun
from bench._analysis_stages import analyse
from bench._hashing import digest
from bench._home import Home
from bench._methods import registry
from bench._report.answer import summary
from bench._store.database import connect, refresh_database
from bench._store.records import gather, read_index, records_table
from bench._store.run_tables import read_run_table, write_run_table
from bench._store.scores import score_run

VARIANTS = ["none", "ro", "pca", "fil", "ro+pca", "ro+fil", "pca+fil", "ro+pca+fil"]
STEP_SPACES = {
    "ro": {"ro.alpha": {"low": 0.5, "high": 1.0, "log": False, "integer": False}},
    "fil": {"fil.percentage": {"low": 0.7, "high": 1.0, "log": False, "integer": False}},
}
_CLASSES = ["no", "yes"]
_SCORE_IDS = {each.id: each.score_id("yes") for each in registry.builtin_metrics("classification")}


@dataclass
class Learner:
    error: float = 0.2
    seconds: float = 0.05
    code: str = "1"
    fixed: dict = field(default_factory=dict)
    space: dict = field(default_factory=dict)
    # Step to the change of error that it brings.
    effects: dict = field(default_factory=dict)


@dataclass
class Study:
    """`adjust(job)` may return values that replace the made-up ones of a job's record."""

    learners: dict
    datasets: tuple = ("iris",)
    variants: tuple = ("none",)
    iterations: int = 10
    name: str = "made-up"
    seed: int = 1
    rows: int = 1000
    # Standard deviation of what a data set adds to a pipeline's error.
    interaction: float = 0.0
    data_versions: dict = field(default_factory=dict)
    warnings: dict = field(default_factory=dict)
    skipped: dict = field(default_factory=dict)
    environment: dict = field(default_factory=lambda: {"numpy": "2.0", "scikit-learn": "1.8"})
    tuning: dict = field(default_factory=lambda: {"tuner": "kriging", "folds": 3})
    processor: str = "Made-up CPU"
    points_per_parameter: int = 10
    description: str = "Made-up results."
    metric: str = "error"
    compare: dict = field(default_factory=dict)
    resampling: dict = field(default_factory=lambda: {"kind": "subsample"})
    # Of the classes no and yes, in a thousand rows.
    class_rows: tuple = (500, 500)
    doubts: dict = field(default_factory=dict)
    has_predictions: bool = False
    adjust: object = None

    def space(self, learner, variant):
        steps = [STEP_SPACES.get(step, {}) for step in variant.split("+")]
        return {name: span for part in (self.learners[learner].space, *steps) for name, span in part.items()}


def add_run(
    home,
    study,
    *,
    selected=None,
    lost=None,
    fresh=False,
    state="finished",
    stages=(analyse,),
):
    """Store a run and return its id. `selected(job)` narrows it, and `lost(job)` leaves holes in it.

    Without `stages` the run is not even published, which is quicker for one that only comes before another.
    """
    number = len(list(home.runs.glob("*")))
    run_id, started = f"run-{number:03}", datetime(2026, 1, 5) + timedelta(weeks=number)
    names = {"study": study.name, "run_id": run_id}
    environment = json.dumps(study.environment)
    index = read_index(home, ["job_key", "run_id", "environment"]).to_pylist()
    stored = {
        row["job_key"]: row["run_id"]
        for row in sorted(index, key=lambda row: row["run_id"])
        if row["environment"] == environment
    }
    manifest = []

    def results(dataset):
        made = {"run_id": run_id, "environment": environment, "finished_at": started}
        for job in _jobs(study, dataset):
            wanted, known = selected is None or selected(job), stored.get(job["job_key"])
            source = run_id if wanted and (fresh or not known) else known
            manifest.append(names | job | {"selected": wanted, "computed_by": source})
            if source == run_id and not (lost and lost(job)):
                yield made | _record(study, job, run_id)

    gather(home, (records_table(list(results(name))) for name in study.datasets if name not in study.skipped))
    write_run_table(home, run_id, "run_jobs", manifest)
    write_run_table(home, run_id, "run_datasets", [names | _dataset(study, name) for name in study.datasets])
    write_run_table(home, run_id, "run_pipelines", [names | row for row in _pipelines(study)])
    run = {
        "state": state,
        "started_at": started,
        "ended_at": started + timedelta(hours=1),
        "cluster": "local",
        "description": study.description,
        "definition": f"name: {study.name}\n# {study.description}\n",
        "seed": study.seed,
        "resampling": json.dumps(
            study.resampling | {"iterations": study.iterations}
            if study.resampling["kind"] == "subsample"
            else study.resampling
        ),
        "metric": json.dumps({"name": study.metric}),
        "compare": json.dumps(study.compare),
        "tuning": json.dumps(study.tuning),
        "fresh": fresh,
        "benchgrid_version": "0.1.0",
    }
    write_run_table(home, run_id, "runs", [names | run])
    if stages:
        score_run(home, run_id)
        refresh_database(home)
    for stage in stages:
        stage(home, run_id)
    return run_id


@dataclass
class MadeUpRuns:
    """The runs of one test, in a home that it shares with others."""

    home: Home
    name: str

    def __post_init__(self):
        self.name = re.sub(r"\W", "-", self.name)

    def earlier(self, study, **options):
        return self.analysed(study, stages=(), **options)

    def analysed(self, study, **options):
        return add_run(self.home, replace(study, name=self.name + study.name), **options)

    def rows(self, run_id, table, **equal):
        return stored_rows(self.home, run_id, table, **equal)

    def said(self, run_id):
        return " ".join(summary(self.home, run_id))

    def query(self, sql):
        """`{study}` stands for the condition that a row is of this test's study."""
        refresh_database(self.home)
        with connect(self.home) as database:
            return database.execute(sql.format(study=f"study = '{self.name}made-up'")).fetchall()


def stored_rows(home, run_id, table, **equal):
    rows = read_run_table(home, run_id, table, missing_ok=True).to_pylist()
    return [row for row in rows if equal.items() <= row.items()]


def leaderboard(home, run_id):
    return [vars(row) for row in StoredRun(home, run_id).leaderboard]


def alarms(home, run_id):
    return [alarm.message for alarm in StoredRun(home, run_id).alarms]


def failure(message="ValueError: class 'b' is singular", status="failed"):
    """What `adjust` returns for a job that failed."""
    times = dict.fromkeys(["train_seconds", "predict_seconds", "train_cpu_seconds", "predict_cpu_seconds"])
    scores = {"error": 0.5, "accuracy": 0.5, "f1": 0.33, "auc": 0.5, "cross_entropy": 17.0}
    return times | scores | {"status": status, "message": message, "params": None, "trace_score": None}


def paper_sized_study(datasets=36, iterations=30, points_per_parameter=50):
    """Shaped like the study of Bischl et al.: 64 pipelines, most of them tuned, one that often fails."""

    def span(low, high, *, log=False, integer=False):
        return {"low": low, "high": high, "log": log, "integer": integer}

    wide = span(2**-10, 2**10, log=True)
    learners = {
        "lda": Learner(0.21, 0.002, effects={"ro": 0.005}),
        "qda": Learner(0.25, 0.003, effects={"fil": -0.03, "ro": 0.02}),
        "multinom": Learner(0.205, 0.02),
        "naiveBayes": Learner(0.26, 0.001, effects={"pca": -0.05}),
        "rbfsvm": Learner(0.16, 0.1, space={"C": wide, "sigma": wide}),
        "nnet": Learner(0.25, 0.05, space={"decay": span(0.001, 0.1)}, effects={"pca": -0.06}),
        "rpart": Learner(0.22, 0.004, space={"cp": span(0.001, 0.1), "minsplit": span(5, 50, integer=True)}),
        "randomForest": Learner(0.165, 1.5, space={"ntree": span(100, 2000, integer=True)}),
    }
    stems = ["iris", "breast-tissue", "molecular-biology-promoters", "sonar", "german-credit", "spambase"]
    names = tuple(f"{stems[number % len(stems)]}-{number}" for number in range(datasets))

    def adjust(job):
        if job["learner"] == "qda" and job["dataset"].startswith("molecular"):
            return failure()
        if (job["learner"], job["variant"], job["dataset"]) == ("nnet", "none", names[0]):
            return failure("no result within 2h", "timeout") if job["iteration"] == 0 else None
        return None

    return Study(
        learners,
        names,
        tuple(VARIANTS),
        iterations,
        interaction=0.025,
        points_per_parameter=points_per_parameter,
        adjust=adjust,
    )


def _random(*identity):
    return np.random.default_rng(zlib.crc32(repr(identity).encode()))


def _jobs(study, dataset):
    """A key starts with four characters of the study's own, so that studies in one home share no results."""
    prefix = digest(study.name)[:4]
    for name, learner in study.learners.items():
        for variant in study.variants:
            space = study.space(name, variant)
            method = [name, learner.code, learner.fixed, space, variant, study.tuning if space else None]
            cell = digest(dataset, study.data_versions.get(dataset), study.seed, method)
            for iteration in range(study.iterations):
                job = {"dataset": dataset, "learner": name, "variant": variant, "iteration": iteration}
                yield job | {"job_key": f"{prefix}{cell}{iteration:03}"}


def _record(study, job, run_id):
    learner, dataset, steps = study.learners[job["learner"]], job["dataset"], job["variant"].split("+")
    luck, clock = _random(job["job_key"][4:]), _random(job["job_key"], run_id)
    affinity = _random(dataset, job["learner"]).normal(size=4)
    rate = learner.error + study.interaction * (affinity[0] + 2 * _random(dataset).normal())
    for step, weight in zip(("ro", "pca", "fil"), affinity[1:], strict=True):
        rate += (learner.effects.get(step, 0) + study.interaction * weight / 2) * (step in steps)
    test_rows = study.rows // 5
    error = luck.binomial(test_rows, np.clip(rate, 0, 1)) / test_rows
    train, predict = learner.seconds * len(steps) * clock.lognormal(0, 0.1, 2) * [1, 0.1]
    record = {
        "job_key": job["job_key"],
        "status": "ok",
        "error": error,
        "accuracy": 1 - error,
        "f1": 0.98 * (1 - error),
        "auc": 1 - error / 2,
        "cross_entropy": 0.05 + 2 * error,
        "train_seconds": train,
        "train_cpu_seconds": train,
        "predict_seconds": predict,
        "predict_cpu_seconds": predict,
        "job_cpu_seconds": 2 * train,
        "train_rows": study.rows - test_rows,
        "test_rows": test_rows,
        "attributes": 10 * len(dataset),
        "processor": study.processor,
        "classes": _CLASSES,
        "training_summary": [rows * (study.rows - test_rows) // 1000 for rows in study.class_rows],
        "truth": np.repeat([0, 1], [rows * test_rows // 1000 for rows in study.class_rows]).astype(np.int32),
        **_search(study, job, luck, error),
    }
    if study.has_predictions:
        record |= _predictions(record, luck)
    record |= (study.adjust and study.adjust(job)) or {}
    scores = {score_id: record.get(name, 1 - error) for name, score_id in _SCORE_IDS.items()}
    return record | {"score_ids": list(scores), "score_values": list(scores.values())}


def _predictions(record, luck):
    """They have the record's error."""
    truth = record["truth"]
    predicted = truth ^ (luck.permutation(len(truth)) < round(record["error"] * len(truth)))
    of_yes = np.abs(predicted - luck.beta(1, 4, len(truth)) / 2)
    probabilities = np.column_stack([1 - of_yes, of_yes]).ravel().astype(np.float32)
    return {
        "test_row": np.arange(len(truth), dtype=np.int32),
        "predicted": predicted.astype(np.int32),
        "probabilities": probabilities,
    }


def _search(study, job, luck, error):
    space = study.space(job["learner"], job["variant"])
    points = study.points_per_parameter * len(space)
    # The learners' own parameters end at their upper bound on iris.
    on_bound = study.learners[job["learner"]].space if job["dataset"].startswith("iris") else {}
    params = json.dumps(
        {
            name: span["high"] if name in on_bound else luck.uniform(span["low"], span["high"])
            for name, span in space.items()
        }
    )
    trace = error + luck.exponential(0.05, points)
    return {
        "params": params,
        "evaluations": points,
        "trace_params": [params] * points,
        "trace_score": trace,
    } | {"tuned_by": "error" if space else None}


def _dataset(study, name):
    if name in study.skipped:
        return {"dataset": name, "skipped": study.skipped[name]}
    return {
        "dataset": name,
        "content_hash": digest(name, study.data_versions.get(name)),
        "rows": study.rows,
        "numeric": 10 * len(name),
        "categorical": 0,
        "coded_width": 10 * len(name),
        "classes": 2,
        "missing_cells": 0,
        "unlabelled_rows": 0,
        "source": f"{name}.csv",
        "credit": "Made up for a test",
        "licence": "CC0",
        "caveats": [],
        "warnings": study.doubts.get(name, []),
        "decisions": study.warnings.get(name, []),
        "positive": "yes",
        "class_labels": _CLASSES,
        "class_rows": list(study.class_rows),
    }


def _pipelines(study):
    pairs = [(name, variant) for name in study.learners for variant in study.variants]
    for position, (name, variant) in enumerate(pairs):
        yield {
            "learner": name,
            "variant": variant,
            "position": position,
            "uses": name,
            "fixed": json.dumps(study.learners[name].fixed),
            "space": json.dumps(study.space(name, variant)),
            "code": study.learners[name].code,
            "environment": json.dumps(study.environment),
        }
