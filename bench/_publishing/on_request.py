"""A model that a user asks for, where a run has published none. It is kept, and replaces nothing."""

from __future__ import annotations

import pickle

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._home import Home
from bench._model.from_study import plan_fit
from bench._publishing.kept_models import KeptModel, keep_model
from bench._publishing.stage import model_card
from bench._report.answer import findings
from bench._runs.state import Run


def fit_choice(home: Home, run_id: str, dataset: str) -> KeptModel:
    """Fit a run's choice on the table that it was scored on. The model carries the answer's warnings."""
    stored = StoredRun(home, run_id)
    if stored.choice is None or stored.choice.pipeline is None:
        raise InputError(f"Run {run_id} has chosen no pipeline.")
    warnings = [alarm.message for alarm in stored.alarms]
    warnings += [each.text for each in findings(stored) if each.is_warning and not each.is_about_alarms]
    fit_warnings: list[str] = []
    plan = plan_fit(home, stored.study, dataset, *stored.choice.pipeline, fit_warnings.append, run_id=run_id)
    warnings += [text for text in fit_warnings if not any(text in known for known in warnings)]
    content = pickle.dumps(plan.fit())
    return keep_model(Run(home, run_id), content, model_card(stored, plan), "fitted", warnings)
