"""The rows of the tables that follow a study from run to run: changes, alarms and publications."""

from datetime import datetime
from typing import Annotated, Literal

from bench._store.row_parts import (
    FailuresColumn,
    MetricColumn,
    ScoreColumn,
    Timed,
    Verdict,
)
from bench._store.schema import Row
from bench._store.tables import OfDataset, OfPipeline

PublicationOutcome = Literal[
    "published",
    "in_place",
    "pending",
    "error",
    "partial_run",
    "newer_run",
    "study_changed",
    "no_new_rows",
    "alarm",
    "warning",
    "champion_failed",
    "no_choice",
    "control_stays",
    "worse_than_current",
    "rolled_back",
    "failed_trial",
]


class Edit(Row, table="run_edits"):
    """How the study differs from the previous finished run."""

    kind: Annotated[str, "data, code, settings, protocol, library, added, renamed or removed"]
    detail: Annotated[str, "What changed, from what to what"]
    dataset: Annotated[str | None, "The data set concerned; NULL for all"] = None
    pipelines: Annotated[list[str], "The pipelines concerned; empty for all"]


class Change(OfPipeline, OfDataset, table="run_changes"):
    """Scores, times and failures that were computed anew and differ from the last run that has them."""

    measure: Annotated[str, "The metric's name, train_seconds, predict_seconds or failures"]
    iterations: Annotated[int, "Splits compared"]
    before: Annotated[float, "Mean in the previous run"]
    after: Annotated[float, "Mean in this run"]
    failures_before: Annotated[int, "Failed jobs in the previous run"]
    failures_after: Annotated[int, "Failed jobs in this run"]
    cause: Annotated[str | None, "The edits that can explain it; NULL if the same jobs only ran again"]
    p: Annotated[float | None, "p-value; NULL without a cause, and for times of other processors"] = None
    holm_p: Annotated[float | None, "p with Holm's adjustment over the run's scores, or its times"] = None
    verdict: Annotated[Verdict | None, "worse, better or tie; by holm_p, but failures need no test"] = None
    previous_run_id: Annotated[str, "The run that before describes"]


class Alarm(Row, table="run_alarms"):
    """What is worse than in the reference run, until its cause is gone or someone accepts it."""

    kind: Annotated[str, "score, failures, train_seconds, predict_seconds, or what happened to the data"]
    dataset: Annotated[str, "The data set"]
    learner: Annotated[str | None, "The learner; NULL for an alarm about the data"] = None
    variant: Annotated[str | None, "Its pre-processing"] = None
    feature: Annotated[str | None, "The column, if the alarm is about one"] = None
    began_at: Annotated[datetime | None, "Start of the first period concerned; NULL without dates"] = None
    since_run_id: Annotated[str, "The run that raised it"]
    reference_run_id: Annotated[str, "The run that it is held against"]
    gap: Annotated[float | None, "By how much the score or time was worse when the alarm was raised"] = None
    message: Annotated[str, "What happened, in a sentence"]

    @property
    def is_about_data(self) -> bool:
        return self.learner is None

    @property
    def key(self) -> tuple[str | None, ...]:
        """What identifies it from run to run."""
        return self.kind, self.dataset, self.learner, self.variant, self.feature


class Acceptance(Row, table="run_acceptances"):
    """The runs whose alarms someone has accepted, and that became the reference."""

    accepted_at: Annotated[datetime, "When, in UTC"]
    accepted_by: Annotated[str | None, "The user of Airflow or of the system; NULL before format 4"] = None
    comment: Annotated[str | None, "What they said of it"] = None


class Rollback(Row, table="run_rollbacks"):
    """Each time that a command or a page put an earlier model back, under the run whose model went."""

    rolled_back_at: Annotated[datetime, "When, in UTC"]
    rolled_back_by: Annotated[str, "The user of Airflow or of the system"]
    comment: Annotated[str | None, "What they said of it"]
    removed_sha256: Annotated[str | None, "Hash of the model that was taken out"]
    restored_sha256: Annotated[str, "Hash of the model that was put back"]
    restored_run_id: Annotated[str, "The run that published that one, or found it in place"]


class Publication(Row, table="run_publications"):
    """For each run of a study with `publish`: whether it published a model, and why."""

    published: Annotated[bool, "Whether this run put a new model in place"]
    outcome: Annotated[PublicationOutcome, "published, or the check of the gate that withheld the model"]
    reason: Annotated[str, "The same in a sentence"]
    learner: Annotated[str | None, "The learner of the run's choice"] = None
    variant: Annotated[str | None, "Its pre-processing"] = None
    sha256: Annotated[str | None, "Hash of the model's file; NULL if the gate withheld it"] = None
    model: Annotated[str | None, "The file, or the address in MLflow, that has the model"] = None
    destinations: Annotated[list[str], "Where it was published, as the study writes that"]
    identity: Annotated[str | None, "Equal for two runs that would fit the same model"] = None
    method: Annotated[str | None, "Hash of the pipeline's settings and code, whatever its data"] = None
    replaced: Annotated[list[str], "The identities of the models whose place it took"]
    card: Annotated[str | None, "The facts that are kept beside the model, as a JSON object"] = None

    @classmethod
    def pending(cls) -> "Publication":
        reason = "Nothing was published, as the run has not got that far."
        return cls(published=False, outcome="pending", reason=reason, destinations=[], replaced=[])


class Trend(Timed, OfPipeline, table="run_trends"):
    """Each pipeline in the study's recent runs, averaged over the same data sets."""

    past_run_id: Annotated[str, "The run that the point describes: this one or an earlier one"]
    started_at: Annotated[datetime, "When that run was planned, in UTC"]
    datasets: Annotated[int, "Data sets in the means"]
    metric: MetricColumn
    score: ScoreColumn
    failures: FailuresColumn
