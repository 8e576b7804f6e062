"""What can be wrong with a study's methods, and which error to show when its task is not known yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from bench._errors import InputError
from bench._settings import TaskName


class WrongTaskError(ValueError):
    """A method does not serve the task that the study is resolved for."""

    hint = ""

    def __init__(self, reason: str, task: TaskName) -> None:
        super().__init__(f"{reason}, and the task is {task}{self.hint}")
        self.reason = reason


class MetricTaskError(WrongTaskError):
    """The study's metric does not serve the task."""

    hint = ". For data sets of both tasks, write `metric: {classification: auc, regression: rmse}`"


@dataclass(frozen=True)
class Problem:
    """An error in one setting of a study."""

    # The file and the setting.
    location: str
    error: BaseException

    def __str__(self) -> str:
        error = self.error
        is_ours = type(error) in (ValueError, ImportError, InputError) or isinstance(error, WrongTaskError)
        cause = str(error) if is_ours else f"{type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError):
            cause += ". Install it, or put the module beside the study file"
        return f"{self.location}: {cause}"

    def without_task(self) -> str:
        """Describe the problem without naming the task that was tried."""
        return (
            f"{self.location}: {self.error.reason}" if isinstance(self.error, WrongTaskError) else str(self)
        )


class ResolutionError(InputError):
    """A study cannot be resolved for one task."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = problems

    def count(self, kind: type[WrongTaskError]) -> int:
        return sum(isinstance(problem.error, kind) for problem in self.problems)


def likeliest_error(errors: Sequence[ResolutionError]) -> InputError:
    """Choose what to show of a study that fails for every task, given each task's error.

    A stated metric tells the task. Otherwise the wrong task adds its own problems to the real ones.
    """
    if all(error.count(WrongTaskError) and not error.count(MetricTaskError) for error in errors):
        lines = dict.fromkeys(problem.without_task() for error in errors for problem in error.problems)
        return InputError("\n".join(["The study mixes methods for different tasks:", *lines]))
    return min(
        errors,
        key=lambda error: (error.count(MetricTaskError), len(error.problems), error.count(WrongTaskError)),
    )
