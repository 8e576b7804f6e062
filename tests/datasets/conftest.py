from http.server import BaseHTTPRequestHandler
from itertools import count

import pytest

from bench._datasets.prepare import fetch_in_detail
from bench._datasets.table import Table
from bench._errors import InputError
from bench._sources import transfer
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from tests.support.mirror import serve


class Read:
    """What became of a file."""

    def __init__(self, prepared, home):
        self.prepared = prepared
        self.summary = prepared.summary
        self.hash = prepared.summary.content_hash
        self.table = Table.read(home.table(self.hash), prepared.summary.table_schema)
        self.warnings = "\n".join(prepared.summary.warnings)
        self.notes = "\n".join(prepared.summary.notes)

    @property
    def categorical(self):
        return [name for name, levels in zip(self.table.columns, self.table.levels, strict=True) if levels]

    def column(self, name):
        """The cells as numbers or texts, with None where one is missing."""
        index = self.table.columns.index(name)
        levels = self.table.levels[index]
        cells = self.table.values[:, index].tolist()
        return [None if cell != cell else levels[int(cell)] if levels else cell for cell in cells]


@pytest.fixture
def read(tmp_path, home):
    numbers = count()

    def read(content, requirements=None, **settings):
        path = tmp_path / f"file{next(numbers)}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        [prepared] = fetch_in_detail(
            DatasetSpec(path=path, **settings),
            home,
            (requirements or SplitRequirements())._replace(guesses_target=True),
        )
        return Read(prepared, home)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, **settings):
        with pytest.raises(InputError) as caught:
            read(content, **settings)
        return str(caught.value)

    return refusal


class ScriptedMirror:
    """Scripted replies by URL. A reply is a body, (status, body, headers) or a function; the last repeats."""

    def __init__(self):
        self.replies = {}
        self.requests = []

    def answer(self, url, *replies):
        self.replies[url] = list(replies)

    def respond(self, request):
        url = f"https:/{request.path}"
        self.requests.append(url)
        queue = self.replies.get(url, [(404, b"", {})])
        reply = queue.pop(0) if len(queue) > 1 else queue[0]
        if callable(reply):
            reply = reply(request)
        if reply is not None:
            status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
            request.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                if value is not None:
                    request.send_header(name, value)
            request.end_headers()
            request.wfile.write(body)


@pytest.fixture
def site(monkeypatch):
    """A loopback mirror that answers as the test tells it to."""
    site = ScriptedMirror()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.respond(self)

        def log_message(self, *arguments):
            """Requests would clutter the output."""

    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0.001)
    with serve(Handler) as url:
        monkeypatch.setenv("BENCHGRID_MIRROR", url)
        yield site
