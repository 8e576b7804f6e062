"""A checkpoint in each layout of Hugging Face's cache."""

import hashlib

import pytest

from bench._errors import BenchgridError
from bench._methods.learners.tabicl import checked_download

CONTENT = b"weights"


@pytest.mark.parametrize("is_xet", [False, True])
def test_the_stated_hash_is_the_name_of_the_first_link_s_target(tmp_path, is_xet):
    entry, blob = tmp_path / "model.ckpt", tmp_path / hashlib.sha256(CONTENT).hexdigest()
    stored = tmp_path / ("ab" * 32) if is_xet else blob
    stored.write_bytes(CONTENT)
    if is_xet:
        blob.symlink_to(stored.name)
    entry.symlink_to(blob.name)
    assert checked_download(entry) == stored
    stored.write_bytes(CONTENT[::-1])
    with pytest.raises(BenchgridError, match=f"{stored} does not have its stated hash"):
        checked_download(entry)


def test_a_cache_without_links_states_no_hash(tmp_path):
    (entry := tmp_path / "model.ckpt").write_bytes(CONTENT)
    assert checked_download(entry) == entry
