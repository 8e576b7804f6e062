"""Sends a run's outcome through Airflow's notifiers."""

from __future__ import annotations

import inspect
import logging
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from airflow.configuration import conf
from airflow.sdk import get_current_context
from airflow.sdk.log import mask_secret

from bench._hashing import digest
from bench._runs.outcome import Outcome
from bench._secrets import expanded_settings, masked, masked_settings
from bench._study.operations import Notification, Occasion
from bench._study.user_code import imported
from benchgrid_airflow._context import command_request, current_scope, say
from benchgrid_airflow._messages import Message
from benchgrid_airflow._study_summaries import dag_id_of

# What notifiers call their message and its title. The first that a notifier takes is filled in.
_BODY_NAMES = ("text", "message", "body", "html_content", "content", "message_body", "description", "summary")
_TITLE_NAMES = ("subject", "title")
_log = logging.getLogger("airflow.task")


@dataclass(frozen=True)
class RunNotice:
    """A run's message, and the occasions on which it is due."""

    occasions: set[Occasion]
    message: Message
    outcome: Outcome | None = None

    @classmethod
    def of(cls, outcome: Outcome | None, failure: str | None) -> RunNotice:
        """Build the notice of a run that has an outcome, a failure or both."""
        study = current_scope().study.name
        link = _link(study, outcome)
        occasions: set[Occasion] = {"always", "failure"} if failure else {"always"}
        if outcome is None:
            return cls(occasions, Message(f"benchgrid: {study} has failed", [], [str(failure)], link))
        hint = None
        if outcome.alarms:
            occasions.add("alarm")
            hint = (
                f"If this is the new normal, accept it on the run's page, or with: benchgrid accept {study}"
            )
        if outcome.has_changed:
            occasions.add("change")
        lines = list(filter(None, [hint, outcome.answer, outcome.publication, failure]))
        return cls(occasions, Message(outcome.headline, outcome.alarms, lines, link), outcome)


def _link(study: str, outcome: Outcome | None) -> str:
    """Return the address of the run's or the study's page, or else the report's path."""
    base = str(conf.get("api", "base_url", fallback="") or "").rstrip("/")
    # A command has no web server, and Airflow may not know its own address.
    if not base or command_request():
        return outcome.report if outcome else ""
    page = f"runs/{outcome.run_id}" if outcome else f"studies/{quote(dag_id_of(study))}"
    return f"{base}/benchgrid/{page}"


def notify_all(notice: RunNotice) -> None:
    """Call every notifier that is due, whatever becomes of the others. A retry skips those that succeeded."""
    context: Any = get_current_context()
    sent, failed = context["task_state_store"], []
    for position, notification in enumerate(current_scope().study.notify):
        key = f"sent-{digest(position, notification.use, notice.message.text_for(notification.use))}"
        if notice.occasions.isdisjoint(notification.when) or sent.get(key):
            continue
        try:
            _send(notification, notice, context)
        except Exception as error:
            # Its text may quote a connection's secret, which only Airflow's log masks.
            _log.error("%s: %s", notification.use, masked(repr(error)))
            failed.append(f"{notification.use} ({type(error).__name__})")
        else:
            sent.set(key, "yes")
    if failed:
        message = (
            f"No message went through {', '.join(failed)}; the log of `notify` says why. Results are kept."
        )
        say(f"Warning: {message}")
        raise RuntimeError(message)


def _send(notification: Notification, notice: RunNotice, context: Any) -> None:
    """Call one notifier, with the message and the title in the parameters that it has for them."""
    params = expanded_settings(notification.params)
    for name, shown in masked_settings(params, are_parameters=True).items():
        if shown != params[name]:
            mask_secret(params[name])
    with imported(notification.use, [current_scope().study.path.parent]) as notifier:
        accepted, message = inspect.signature(notifier).parameters, notice.message
        # Users' text reaches a notifier as a template's value, so it is never rendered itself.
        text = message.text_for(notification.use, is_mail="html_content" in accepted)
        values = {"message": text, "headline": message.title, "link": message.link}
        values |= notice.outcome.model_dump() if notice.outcome else {}
        for names, value in ((_BODY_NAMES, "message"), (_TITLE_NAMES, "headline")):
            name = next((candidate for candidate in names if candidate in accepted), None)
            if name is not None and name not in params:
                is_template = name in notifier.template_fields
                text = f"{{{{ benchgrid.{value} }}}}" if is_template else values[value]
                params[name] = "<pre>{{ benchgrid.message | e }}</pre>" if name == "html_content" else text
        notifier(**params)({**context, "benchgrid": values})
