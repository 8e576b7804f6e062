import random
import subprocess

import pytest

from bench import _limits as limits
from bench._formats.unpack import unpack
from tests.support.needs import program


def pack(choose_code, count, most_bits):
    """A .Z file of `count` codes. `choose_code` is given the highest code that may come next."""
    file, group, bits, since_clear = bytes([0x1F, 0x9D, 0x80 | most_bits]), [], 9, 0
    for _ in range(count):
        group.append(choose_code(min(256 + since_clear, 2**most_bits - 1) if since_clear else 255))
        since_clear = 0 if group[-1] == 256 else since_clear + 1
        following = min(max(9, (256 + since_clear).bit_length()), most_bits)
        if len(group) == 8 or following != bits or not since_clear:
            file += sum(code << bits * at for at, code in enumerate(group)).to_bytes(bits, "little")
            group, bits = [], following
    return file


@pytest.mark.parametrize("most_bits", [10, 12, 16])
def test_random_codes_with_clears_decode_as_in_gzip(most_bits, tmp_path):
    draw = random.Random(most_bits)
    file = pack(
        lambda top: 256 if top > 256 and draw.random() < 2e-4 else draw.randint(0, top), 30_000, most_bits
    )
    expected = subprocess.run([program("gzip"), "-d"], input=file, capture_output=True, check=True).stdout
    (tmp_path / "packed").write_bytes(file)
    assert unpack(tmp_path / "packed", "packed", None, tmp_path)[0].read_bytes() == expected


def test_a_bomb_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    two_gigabytes = pack(lambda top: top, 65_000, 16)
    assert "unpacks to more than 1 MiB" in refusal(two_gigabytes)


@pytest.mark.parametrize("file", [b"\x1f\x9d", b"\x1f\x9d\x90\xff\xff\xff"])
def test_a_damaged_file_is_refused(file, refusal):
    assert "cannot be unpacked" in refusal(file)
