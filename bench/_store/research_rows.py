"""The rows of the analyses that a paper asks for: published scores, seeds, trials and reproduction."""

from typing import Annotated

from bench._store.schema import Row
from bench._store.tables import LearnerName, OfDataset, OfPipeline


class ExternalDatasetScore(OfPipeline, OfDataset, table="run_external_dataset_scores"):
    """Own and published scores on each data set, on the splits that both sides have."""

    is_external: Annotated[bool, "Whether the score is a published one"]
    score: Annotated[float, "Mean score on those splits, by the data set's metric"]
    iterations: Annotated[list[int], "The splits; empty where a published mean stands against our mean"]
    is_ranked: Annotated[bool, "Whether the data set counts in the leaderboard"]


class SeedSpread(OfPipeline, OfDataset, table="run_seed_spreads"):
    """How much a pipeline's score on one split changes with the learner's seed."""

    seeds: Annotated[int, "Seeds on each split"]
    score: Annotated[float, "Mean score over seeds and splits"]
    seed_sd: Annotated[float, "Standard deviation between the seeds on one split, pooled over the splits"]
    split_sd: Annotated[float | None, "Standard deviation between the splits' means; NULL with one split"]


class TuningPoint(OfPipeline, table="run_tuning_curves"):
    """For a learner with `forms`: the test score if its search had ended after each trial."""

    evaluation: Annotated[int, "Number of the trial, from 1"]
    seconds: Annotated[float, "Mean tuning time up to it"]
    score: Annotated[
        float, "Mean test score of the trial that leads on the inner folds, as the leaderboard's"
    ]


class HyperparameterImportance(Row, table="run_hyperparameter_importances"):
    """How much of the order of a learner's trials each hyperparameter explains."""

    learner: LearnerName
    parameter: Annotated[str, "The hyperparameter"]
    share: Annotated[float, "Its own share of the variance in the trials' ranks, averaged over data sets"]
    datasets: Annotated[int, "Data sets with enough trials"]
    trials: Annotated[int, "Trials behind it"]


class Reproduction(Row, table="run_reproductions"):
    """A run's jobs against those of the imported run of its study."""

    imported_run_id: Annotated[str, "The imported run"]
    imported: Annotated[int, "Its jobs with a result"]
    reused: Annotated[int, "Jobs whose imported result was taken, and not computed"]
    same: Annotated[int, "Jobs that were computed here, with the same score"]
    different: Annotated[int, "Jobs that were computed here, with another score"]
    redefined: Annotated[int, "Of the jobs computed here, those whose data, settings or code are others"]
    largest_difference: Annotated[float | None, "The largest difference between two scores of a job"]
    different_learners: Annotated[list[str], "The learners with another score"]


class Effort(OfPipeline, table="run_efforts"):
    """What each pipeline's jobs did beyond fitting it, and the memory that they took."""

    jobs: Annotated[int, "Its successful jobs"]
    jobs_failed: Annotated[int, "Its jobs that failed or timed out"]
    fewest_trials: Annotated[int, "Trials in its shortest search; 0 if it is not tuned"]
    most_trials: Annotated[int, "Trials in its longest search"]
    cut_short: Annotated[int, "Searches that a time limit ended"]
    calibrated: Annotated[int, "Jobs that calibrated its probabilities"]
    thresholded: Annotated[int, "Jobs that predicted classes by a decision rule"]
    peak_memory_bytes: Annotated[float | None, "The highest peak of memory among its jobs"]
    model_bytes: Annotated[float | None, "Mean size of its models"]
