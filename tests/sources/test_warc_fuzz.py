"""Damaged archives. `FUZZ_ROUNDS` makes the search longer."""

import gzip
import os
import random

import pytest

from emodels_pipeline.document import Page
from emodels_pipeline.sources import Failure
from emodels_pipeline.sources.warc import read_archive
from tests.archives import packed, record

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 300))
BODIES = {f"http://shop.test/{number}": f"<h1>Page {number}</h1>".encode() * 9 for number in range(4)}
CODINGS = [
    ("", lambda body: body),
    ("\r\nContent-Encoding: gzip", gzip.compress),
    ("\r\nTransfer-Encoding: chunked", lambda body: b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)),
    ("", lambda body: body),
]
RECORDS = [
    record(url, encode(body), headers=f"Content-Type: text/html{coding}")
    for (url, body), (coding, encode) in zip(BODIES.items(), CODINGS, strict=True)
]
TOKENS = [b"\x1f\x8b\x08", b"WARC/1.0\r\n", b"\r\n\r\n", b"\0" * 9, b"9" * 30, b"-", b":", b" ", b"\xff", "²".encode()]


def damaged(data, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 1, 1, 8, 100, len(data)])
        other = chance.randrange(len(data) + 1)
        piece = chance.choice([b"", chance.randbytes(1), chance.choice(TOKENS), data[other : other + 40]])
        data = data[:start] + piece + data[end:]
    return data


def read(tmp_path, data):
    (tmp_path / "a.warc.gz").write_bytes(data)
    entries = list(read_archive(tmp_path / "a.warc.gz"))
    assert all(isinstance(entry, Page | Failure) for entry in entries)
    return entries


def test_a_damaged_member_costs_only_itself_and_is_never_read_wrong(tmp_path):
    members = [packed([data]) for data in RECORDS]
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        hit = chance.randrange(len(members))
        middle = damaged(members[hit], chance)
        entries = read(tmp_path, b"".join([*members[:hit], middle, *members[hit + 1 :]]))
        pages = {entry.url: entry.body for entry in entries if isinstance(entry, Page)}
        assert pages.items() <= BODIES.items(), seed
        assert BODIES.keys() - pages.keys() <= {f"http://shop.test/{hit}"}, seed
        assert pages == BODIES or len(entries) > len(pages) or not middle.strip(b"\0\r\n "), seed


@pytest.mark.parametrize("join", [packed, b"".join], ids=["members", "plain"])
def test_a_damaged_record_never_raises_and_those_before_it_are_read(tmp_path, join):
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        hit = chance.randrange(1, len(RECORDS))
        # With no digest, the damage gets as far as the HTTP headers and the body's coding.
        target = RECORDS[hit].replace(b"WARC-Block-Digest", b"Other") if seed % 2 else RECORDS[hit]
        entries = read(tmp_path, join([*RECORDS[:hit], damaged(target, chance), *RECORDS[hit + 1 :]]))
        assert [entry.body for entry in entries[:hit]] == list(BODIES.values())[:hit], seed
