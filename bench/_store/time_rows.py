"""The rows of the tables about time and tuning."""

from typing import Annotated

from bench._store.row_parts import FailuresColumn, ProcessorsColumn, Timed, TimedPerRow
from bench._store.schema import Row
from bench._store.tables import LearnerName, OfDataset, OfPipeline

# Times and tuning.


class Costs(Row, table="run_costs"):
    """One row per run with a time analysis: what its results cost, and where they were computed."""

    cpu_seconds: Annotated[float, "CPU time of all its results, reused ones included"]
    processors: ProcessorsColumn
    environments: Annotated[list[str], "The sets of library versions behind its results, as JSON objects"]


class TimeStandardised(Timed, OfPipeline):
    """A pipeline's scores divided by exp(time), as Sethia defines them."""

    accuracy: Annotated[float | None, "Mean raw accuracy"]
    failures: FailuresColumn
    t_predict: Annotated[float | None, "Mean predict_seconds per attribute and million rows"]
    score_by_predict: Annotated[float | None, "Mean of accuracy, F1, AUC and entropy score, / exp(t_predict)"]
    accuracy_by_predict: Annotated[float | None, "Mean of accuracy / exp(t_predict); a failed job counts 0"]
    f1_by_predict: Annotated[float | None, "Mean of F1 / exp(t_predict)"]
    auc_by_predict: Annotated[float | None, "Mean of AUC / exp(t_predict)"]
    entropy_score_by_predict: Annotated[float | None, "Sethia's 1 - min-max cross entropy, / exp(t_predict)"]
    cross_entropy_by_predict: Annotated[float | None, "It rewards slowness: do not rank by it"]
    pareto_predict: Annotated[bool, "On the front of accuracy against predict_seconds; never with a failure"]
    t_train: Annotated[float | None, "As t_predict, for training"]
    score_by_train: Annotated[float | None, "As score_by_predict, for training"]
    accuracy_by_train: Annotated[float | None, "As accuracy_by_predict, for training"]
    f1_by_train: Annotated[float | None, "As f1_by_predict, for training"]
    auc_by_train: Annotated[float | None, "As auc_by_predict, for training"]
    entropy_score_by_train: Annotated[float | None, "As entropy_score_by_predict, for training"]
    cross_entropy_by_train: Annotated[float | None, "It rewards slowness: do not rank by it"]
    pareto_train: Annotated[bool, "As pareto_predict, for training"]


class TimeScore(TimeStandardised, table="run_time_scores"):
    """Sethia's Tables 2 and 3: time-standardised scores, averaged over the leaderboard's data sets."""


class DatasetTime(TimedPerRow, TimeStandardised, OfDataset, table="run_dataset_times"):
    """Time-standardised scores on each data set; score_by_predict is Sethia's Table 4."""

    too_small: Annotated[bool, "Test rows times attributes are under 10,000, so call overhead decides"]
    processors: ProcessorsColumn
    train_rows: Annotated[int, "Mean training rows of a split"]
    test_rows: Annotated[int, "Mean test rows of a split"]


class Convergence(OfPipeline, table="run_convergence"):
    """The best inner score so far after each trial, averaged over a pipeline's searches."""

    evaluation: Annotated[int, "Number of the trial, from 1"]
    jobs: Annotated[int, "Searches with a stored trace"]
    tuned_by: Annotated[str, "The metric that the searches went by"]
    inner_score: Annotated[float, "Mean of its best cross-validated value so far"]


class BoundaryHit(OfDataset, table="run_bounds"):
    """Where half of a learner's searches on a data set, or more, ended on a bound of the search space."""

    learner: LearnerName
    parameter: Annotated[str, "The hyperparameter"]
    side: Annotated[str, "low or high"]
    bound: Annotated[float, "The range's limit on that side"]
    jobs: Annotated[int, "Searches, over all variants"]
    at_bound: Annotated[int, "Those that ended within 2% of the range from the limit"]
