"""numba would go on using a kernel that was compiled with an older version of another file."""

import hashlib
import re

import pytest

from tests.support.needs import ROOT

KERNELS = ROOT / "bench/_methods/kernels"
SOURCES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(KERNELS.glob("*.py"))}


def imported_by(name):
    direct = set(re.findall(r"^from bench\._methods\.kernels\.(\w+) import", SOURCES[name], re.M))
    return direct.union(*map(imported_by, direct)) - {"compiled"}


def expected_comment(name):
    others = "".join(SOURCES[other] for other in sorted(imported_by(name)))
    digest = hashlib.sha256(others.encode()).hexdigest()[:8]
    return f"# The kernel files that this one imports have the digest {digest}: see `compiled`."


CACHED = [name for name, text in SOURCES.items() if re.search(r"^@(borrowing|vectorised)", text, re.M)]


@pytest.mark.parametrize("name", [name for name in CACHED if imported_by(name)])
def test_a_kernel_file_changes_with_the_files_that_it_imports(name):
    assert expected_comment(name) in SOURCES[name].splitlines()
