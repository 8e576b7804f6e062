"""Keeping the process that plans and reports free of what a user's module sets when it is imported."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager


@contextmanager
def settings_restored() -> Iterator[None]:
    """Local workers inherit the environment and the working folder, and would pass them to every learner."""
    import numpy as np
    import sklearn

    environment = dict(os.environ)
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(), sklearn.config_context(), chdir("."):
            yield
    finally:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
