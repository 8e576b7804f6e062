"""A message fits the service that carries it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchgrid_airflow._messages import Message

DISCORD = "airflow.providers.discord.notifications.discord.DiscordNotifier"
SLACK = "airflow.providers.slack.notifications.slack_webhook.SlackWebhookNotifier"
PAGERDUTY = "airflow.providers.pagerduty.notifications.pagerduty.PagerdutyNotifier"
HEADLINE, LINK = "benchgrid: churn has 60 open alarms", "http://127.0.0.1/benchgrid/runs/1"
ALARMS = [f"Column {number} is blank in 100% of the newest rows, and was in none." for number in range(60)]
LINES = st.lists(st.builds(str.__mul__, st.text("a <&é", min_size=1), st.integers(1, 2000)), max_size=4)


def test_a_short_message_is_whole():
    message = Message(HEADLINE, ALARMS[:2], ["Use <b>."], LINK)
    assert message.text_for(DISCORD).splitlines() == [HEADLINE, *ALARMS[:2], "Use <b>.", LINK]
    assert "Use &lt;b&gt;." in message.text_for(SLACK)


def test_later_alarms_are_counted_so_that_the_answer_stays():
    message = Message(HEADLINE, ALARMS, ["Use lda.", "Nothing was published."], LINK)
    headline, *shown, count, answer, publication, link = message.text_for(DISCORD).splitlines()
    assert (headline, answer, publication, link) == (HEADLINE, "Use lda.", "Nothing was published.", LINK)
    assert (shown, count) == (ALARMS[:29], "… and 31 more alarms.")
    assert ALARMS[-1] in message.text_for("mine.Mail", is_mail=True)


@pytest.mark.parametrize(("notifier", "limit"), [(DISCORD, 2000), (SLACK, 4000), (PAGERDUTY, 1024)])
@given(alarms=LINES, lines=LINES)
def test_any_message_fits_and_keeps_its_headline_and_link(notifier, limit, alarms, lines):
    text = Message(HEADLINE, alarms, lines, LINK).text_for(notifier)
    assert len(text) <= limit
    assert (text.splitlines()[0], text.splitlines()[-1]) == (HEADLINE, LINK)


def test_a_title_fits_amazon_sns():
    assert len(Message("x" * 200, [], [], "").title) == 99
