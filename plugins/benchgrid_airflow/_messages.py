"""A run's message, shortened to what a notifier's service takes. Importing this does not import Airflow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape

from bench._wording import counted

# Amazon SNS refuses a subject of 100 characters.
_MAX_TITLE_LENGTH = 99
# Just under the 4,096 of Chime and Telegram, and the length that Slack asks messages to keep to.
_MAX_LENGTH = 4000
_MAX_LENGTH_BY_PROVIDER = {"discord": 2000, "pagerduty": 1024}


@dataclass(frozen=True)
class Message:
    """The parts of a notification."""

    headline: str
    alarms: Sequence[str]
    # What follows the alarms, such as the answer.
    lines: Sequence[str]
    link: str

    @property
    def title(self) -> str:
        return _cut(self.headline, _MAX_TITLE_LENGTH)

    def text_for(self, notifier: str, *, is_mail: bool = False) -> str:
        """Return the text for the notifier with this dotted name, with its headline and link whole."""
        packages = notifier.split(".")
        limits = (limit for name, limit in _MAX_LENGTH_BY_PROVIDER.items() if name in packages)
        limit = math.inf if is_mail else next(limits, _MAX_LENGTH)
        # Slack reads <...> as a link or a mention.
        return self._shortened(limit, partial(escape, quote=False) if "slack" in packages else str)

    def _shortened(self, limit: float, quoted: Callable[[str], str]) -> str:
        """Fit the text into `limit` characters.

        Later alarms give way to their count first. Then the longest lines are cut.
        """

        def text(alarms_shown: int, longest_line: float) -> str:
            hidden = len(self.alarms) - alarms_shown
            count = [f"… and {counted(hidden, 'more alarm')}."] if hidden else []
            lines = (_cut(line, longest_line) for line in (*self.alarms[:alarms_shown], *count, *self.lines))
            return quoted("\n".join([self.headline, *lines, self.link]).strip())

        shown, longest = len(self.alarms), limit
        while shown > 1 and len(text(shown, longest)) > limit:
            shown -= 1
        while longest > 1 and len(text(shown, longest)) > limit:
            longest *= 0.95
        return text(shown, longest)


def _cut(text: str, length: float) -> str:
    return text if len(text) <= length else f"{text[: max(0, int(length) - 1)]}…"
