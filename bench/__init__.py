"""benchgrid: which learner is best on your data, whether that is real, and what it costs in time.

The public API is what `bench`, `bench.learners` and `bench.steps` list in `__all__`. Modules whose
names start with an underscore may change in any release.
"""

from bench._api import compare, fit, plan, report, run, sql
from bench._errors import BenchgridError, IncompleteRunError, InputError, RegressionError
from bench._run_result import Forecast, RunResult

__all__ = [
    "BenchgridError",
    "Forecast",
    "IncompleteRunError",
    "InputError",
    "RegressionError",
    "RunResult",
    "compare",
    "fit",
    "plan",
    "report",
    "run",
    "sql",
]
