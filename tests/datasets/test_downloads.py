import gzip
import hashlib
import os
import subprocess
import sys
import time

import pytest

from bench import _limits as limits
from bench._datasets.prepare import describe, fetch
from bench._errors import InputError
from bench._sources import transfer
from bench._sources.errors import UnavailableError
from bench._sources.spec import DatasetSpec

URL = "https://data.test/set.csv"
BODY = b"x,z,class\n" + b"1,5,a\n2,6,b\n2,6,a\n1,5,b\n" * 10
PINNED = DatasetSpec(target="class", url=URL, sha256=hashlib.sha256(BODY).hexdigest())
UNPINNED = DatasetSpec(target="class", url=URL)


def stall(request):
    request.send_response(200)
    request.send_header("Content-Length", len(BODY))
    request.end_headers()
    request.wfile.write(BODY[:20])
    # Returns when the client gives up.
    request.rfile.read(1)


FAULTS = {
    "502": ((502, b"<html>Bad Gateway</html>", {}), "502 Bad Gateway"),
    "cut-off body": ((200, BODY[:40], {"Content-Length": len(BODY)}), "cut off"),
    "web page": (b"\n<!DOCTYPE html>\n<html><body>Down, back soon</body></html>", "web page"),
    "stall": (stall, "sent nothing"),
    "wrong hash": (BODY.replace(b"1", b"7"), f"not {PINNED.sha256}"),
    "empty body": (b"", "empty"),
    "hang-up": (lambda request: None, "cut off"),
}


def files_in(home):
    return [path for folder in (home.data, home.scratch) for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def fault(request, monkeypatch):
    if request.param == "stall":
        monkeypatch.setattr(transfer, "STALL_SECONDS", 0.3)
    return FAULTS[request.param]


@pytest.mark.parametrize("fault", FAULTS, indirect=True)
def test_a_passing_fault_is_retried(fault, home, site):
    site.answer(URL, fault[0], BODY)
    lines = []
    assert fetch(PINNED, home, on_progress=lines.append)[0].rows == 40
    assert any(fault[1] in line and "trying again" in line for line in lines)


@pytest.mark.parametrize("fault", FAULTS, indirect=True)
def test_a_lasting_fault_is_explained_and_leaves_no_file(fault, home, site):
    site.answer(URL, fault[0])
    with pytest.raises(UnavailableError, match=f"set: {URL}: .*{fault[1]}.*4 attempts.*path: FILE"):
        fetch(PINNED, home)
    assert files_in(home) == []


@pytest.mark.parametrize("body", [BODY[:-4], gzip.compress(BODY)[:-12]], ids=["csv", "gzip"])
def test_a_cut_off_file_that_the_server_calls_whole_is_not_cached(body, home, site):
    site.answer(URL, body)
    with pytest.raises(InputError, match="cut off"):
        fetch(UNPINNED, home)
    assert files_in(home) == []


def test_pauses_double_and_follow_retry_after(home, site, monkeypatch):
    pauses = []
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 1)
    monkeypatch.setattr(transfer.time, "sleep", pauses.append)
    site.answer(URL, (503, b"", {}), (503, b"", {}), (429, b"", {"Retry-After": 17}), BODY)
    fetch(PINNED, home)
    assert [int(pause) for pause in pauses] == [1, 2, 17]


def test_a_missing_file_is_asked_for_once(home, site):
    with pytest.raises(UnavailableError, match="404"):
        fetch(PINNED, home)
    assert site.requests == [URL]


def test_redirects_are_followed_through_the_mirror(home, site):
    site.answer(URL, (302, b"", {"Location": "moved.csv"}))
    site.answer("https://data.test/moved.csv", (301, b"", {"Location": "https://other.test/a"}))
    site.answer("https://other.test/a", BODY)
    assert fetch(PINNED, home)[0].rows == 40


def test_a_redirect_loop_ends(home, site):
    site.answer(URL, (302, b"", {"Location": URL}))
    with pytest.raises(UnavailableError, match=r"leads nowhere.*redirects"):
        fetch(PINNED, home)


def test_a_gzip_file_keeps_its_hash_when_it_is_sent_as_an_encoding(home, site):
    packed = gzip.compress(BODY)
    site.answer(f"{URL}.gz", (200, packed, {"Content-Encoding": "gzip"}))
    assert (
        fetch(DatasetSpec(target="class", url=f"{URL}.gz", sha256=hashlib.sha256(packed).hexdigest()), home)[
            0
        ].rows
        == 40
    )


def test_progress_names_the_file_and_the_bytes(home, site, monkeypatch):
    monkeypatch.setattr(transfer, "PROGRESS_SECONDS", 0)
    site.answer(URL, BODY)
    lines = []
    fetch(PINNED, home, on_progress=lines.append)
    assert lines[-1] == f"{URL}: 250 bytes of 250 bytes"


def test_a_token_in_the_url_is_not_shown_or_stored(home, site):
    site.answer(f"{URL}?token=hush", BODY)
    lines = []
    [summary] = fetch(DatasetSpec(target="class", url=f"{URL}?token=hush"), home, on_progress=lines.append)
    assert "hush" not in f"{summary} {lines} {[path.read_bytes() for path in files_in(home)]}"


@pytest.mark.parametrize("length", [len(BODY), None], ids=["announced", "unannounced"])
def test_a_download_over_the_limit_is_refused(length, home, site, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD_BYTES", 100)
    site.answer(URL, (200, BODY, {"Content-Length": length}))
    with pytest.raises(InputError, match="larger than 100 bytes"):
        fetch(PINNED, home)
    assert (files_in(home), site.requests) == ([], [URL])


def test_a_damaged_cache_mends_itself(home, site):
    site.answer(URL, BODY)
    first = fetch(PINNED, home)
    for path in files_in(home):
        path.write_bytes(b"rot")
    assert fetch(PINNED, home) == first
    assert home.table(first[0].content_hash).read_bytes().startswith(b"PAR1")


def test_a_changed_source_gives_a_new_table_and_keeps_the_old(home, site):
    site.answer(URL, BODY, BODY + b"9,9,b\n")
    assert describe(UNPINNED, home)[0].rows == 0
    [old], [new] = fetch(UNPINNED, home), fetch(UNPINNED, home)
    assert (old.rows, new.rows) == (40, 41)
    assert home.table(old.content_hash).exists()
    assert describe(UNPINNED, home) == [new]
    assert len(site.requests) == 2


def test_an_unchanged_source_is_not_sent_twice(home, site):
    def reply(request):
        return (304, b"", {}) if request.headers["If-None-Match"] == '"v1"' else (500, b"", {})

    site.answer(URL, (200, BODY, {"ETag": '"v1"'}), reply)
    assert fetch(UNPINNED, home) == fetch(UNPINNED, home)


def test_an_outage_falls_back_to_the_cache_with_a_warning(home, site):
    site.answer(URL, BODY, FAULTS["web page"][0])
    [first], [second] = fetch(UNPINNED, home), fetch(UNPINNED, home)
    assert second.content_hash == first.content_hash
    assert "earlier download" in second.notes[-1]
    assert describe(UNPINNED, home) == [first]


def test_parallel_processes_download_once(home, site):
    def slowly(request):
        time.sleep(0.5)
        return BODY

    site.answer(URL, slowly)
    code = (
        "import sys; from bench._datasets.prepare import fetch; from bench._home import Home;"
        "from bench._sources.spec import DatasetSpec;"
        "print(fetch(DatasetSpec.model_validate_json(sys.argv[1]), Home.open())[0].content_hash)"
    )
    command = [sys.executable, "-c", code, PINNED.model_dump_json()]
    children = [
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ) for _ in range(2)
    ]
    hashes = {child.communicate()[0].strip() for child in children}
    assert hashes == {describe(PINNED, home)[0].content_hash}
    assert site.requests == [URL]
