"""Telling people of a run through Airflow's notifiers."""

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
class News:
    occasions: set[Occasion]
    message: Message
    outcome: Outcome | None = None

    @classmethod
    def of(cls, outcome: Outcome | None, failure: str | None) -> News:
        study = current_scope().study.name
        base = str(conf.get("api", "base_url", fallback="") or "").rstrip("/")
        page = f"{base}/benchgrid/" + (
            f"runs/{outcome.run_id}" if outcome else f"studies/{quote(dag_id_of(study))}"
        )
        # A command has no web server, and Airflow may not know its own address.
        link = page if base and not command_request() else outcome.report if outcome else ""
        occasions: set[Occasion] = {"always", "failure"} if failure else {"always"}
        if outcome is None:
            return cls(occasions, Message(f"benchgrid: {study} has failed", [], [str(failure)], link))
        occasions |= {"alarm"} if outcome.alarms else set()
        occasions |= {"change"} if outcome.has_changed else set()
        mend = f"If this is the new normal: benchgrid accept {study}" if outcome.alarms else None
        lines = list(filter(None, [mend, outcome.answer, outcome.publication, failure]))
        return cls(occasions, Message(outcome.headline, outcome.alarms, lines, link), outcome)


def notify_all(news: News) -> None:
    """Each notifier is tried whatever becomes of the others. A retry leaves out those that have succeeded."""
    context: Any = get_current_context()
    sent, failed = context["task_state_store"], []
    for place, notification in enumerate(current_scope().study.notify):
        key = f"sent-{digest(place, notification.use, news.message.text_for(notification.use))}"
        if news.occasions.isdisjoint(notification.when) or sent.get(key):
            continue
        try:
            _send(notification, news, context)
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


def _send(notification: Notification, news: News, context: Any) -> None:
    params = expanded_settings(notification.params)
    for name, shown in masked_settings(params, are_parameters=True).items():
        if shown != params[name]:
            mask_secret(params[name])
    with imported(notification.use, [current_scope().study.path.parent]) as notifier:
        taken, message = inspect.signature(notifier).parameters, news.message
        # Users' text reaches a notifier as a template's value, so it is never rendered itself.
        text = message.text_for(notification.use, is_mail="html_content" in taken)
        values = {"message": text, "headline": message.title, "link": message.link}
        values |= news.outcome.model_dump() if news.outcome else {}
        for names, value in ((_BODY_NAMES, "message"), (_TITLE_NAMES, "headline")):
            name = next((each for each in names if each in taken), None)
            if name is not None and name not in params:
                is_template = name in notifier.template_fields
                text = f"{{{{ benchgrid.{value} }}}}" if is_template else values[value]
                params[name] = "<pre>{{ benchgrid.message | e }}</pre>" if name == "html_content" else text
        notifier(**params)({**context, "benchgrid": values})
