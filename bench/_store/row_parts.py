"""The columns that several of the analysis's tables share."""

from typing import Annotated, Literal, get_args

from bench._store.schema import Row

Verdict = Literal["better", "worse", "equivalent", "tie"]
Phase = Literal["train", "predict"]
# Two times that differ by less than this factor count as the same.
SAME_SPEED_RATIO = 1.25
TIME_NAMES = {"train_seconds": "training time", "predict_seconds": "prediction time"}

MetricColumn = Annotated[str, "The metric that ranks and tests"]
ScoreColumn = Annotated[float | None, "Its mean, with failed jobs at the baseline; NULL if no job succeeded"]
LowColumn = Annotated[float | None, "Lower limit of its 95% confidence interval"]
HighColumn = Annotated[float | None, "Upper limit of that interval"]
FailuresColumn = Annotated[int, "Jobs behind this row that failed or timed out"]
FamilyColumn = Annotated[
    str,
    "Who is compared: all pipelines, the basic learners, one learner's variants, or all with the external "
    "methods",
]
IterationsColumn = Annotated[int | None, "Splits that all pipelines of the family have"]
TestColumn = Annotated[
    str | None, "The test behind the verdicts: paired_rows, paired_blocks, corrected_t, pooled_t or wilcoxon"
]
ProcessorsColumn = Annotated[list[str], "The processor models behind the times"]
_TuningSeconds = Annotated[float | None, "Mean tuning time of the jobs that did not fail"]


class Timed(Row):
    """A pipeline's mean times."""

    train_seconds: Annotated[float | None, "Mean training time of the jobs that did not fail"] = None
    predict_seconds: Annotated[float | None, "Mean prediction time of the jobs that did not fail"] = None


class TimedPerRow(Timed):
    """A pipeline's mean times, also for a single row."""

    train_seconds_per_row: Annotated[float | None, "Mean training time for a training row"] = None
    predict_seconds_per_row: Annotated[float | None, "Mean prediction time for a test row"] = None
    tuning_seconds: _TuningSeconds = None

    def per_row(self, phase: Phase) -> float | None:
        return self.train_seconds_per_row if phase == "train" else self.predict_seconds_per_row

    def speed_ups(self, other: "TimedPerRow") -> list[float]:
        """Return how many times as fast as the other it trains, and predicts; 1 where that is unknown."""
        factors = []
        for phase in get_args(Phase):
            seconds = self.per_row(phase)
            other_seconds = other.per_row(phase)
            factors.append(other_seconds / seconds if seconds and other_seconds else 1.0)
        return factors
