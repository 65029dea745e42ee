"""Small archives, and a stand-in for Common Crawl whose replies have the shape of the real ones."""

import base64
import gzip
import hashlib
import json
import re
from dataclasses import dataclass

from tests.mockserver import MockServer, Reply

CRAWLS = {
    "CC-MAIN-2024-10": ("2024-02-20T00:00:00", "2024-03-05T00:00:00"),
    "CC-MAIN-2020-50": ("2020-11-23T00:00:00", "2021-01-06T00:00:00"),
}
SLOW_DOWN = Reply("<Error><Code>SlowDown</Code></Error>", 503)


def sha1(data):
    return base64.b32encode(hashlib.sha1(data).digest()).decode()


def record(url, body="<h1>A</h1>", status=200, headers="Content-Type: text/html", date="2024-03-01T10:00:00Z"):
    """One WARC response record."""
    block = f"HTTP/1.1 {status} Any\r\n{headers}\r\n\r\n".encode() + (body.encode() if isinstance(body, str) else body)
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n"
        f"WARC-Block-Digest: sha1:{sha1(block)}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def url_key(url):
    host, _, path = re.sub(r"^https?://(www\.)?", "", url).partition("/")
    return f"{','.join(reversed(host.split('.')))})/{path}"


def packed(records):
    return b"".join(gzip.compress(data, mtime=0) for data in records)


@dataclass
class Capture:
    url: str
    body: str = "<h1>A</h1>"
    timestamp: str = "20240301100000"
    status: int = 200
    mime: str = "text/html"


class CommonCrawl(MockServer):
    """Index and data server in one. `faults` maps a piece of a request's target to the replies that come first."""

    def __init__(self, captures, page_size=2):
        super().__init__({"/collinfo.json": self._list, "*": self._serve})
        self.faults, self.page_size, self.files, self.lines = {}, page_size, {}, {crawl: [] for crawl in CRAWLS}
        for number, capture in enumerate(captures):
            crawl = max(CRAWLS) if capture.timestamp > "2024" else min(CRAWLS)
            data = packed([record(capture.url, capture.body, capture.status, f"Content-Type: {capture.mime}")])
            name = f"crawl-data/{crawl}/{number}.warc.gz"
            self.files[f"/{name}"] = b"before" + data + b"after"
            line = {
                "urlkey": url_key(capture.url),
                "timestamp": capture.timestamp,
                "url": capture.url,
                "mime": capture.mime,
            }
            line |= {"status": str(capture.status), "digest": sha1(capture.body.encode())}
            self.lines[crawl].append(line | {"length": str(len(data)), "offset": "6", "filename": name})

    @property
    def settings(self):
        address = {"index_url": self.url(), "data_url": self.url()}
        return address | {"max_retry": 2, "sleep_base": 0.01, "max_requests_per_second": 1000}

    def asked(self, piece):
        return [request for request in self.requests if piece in request.target]

    def _list(self, request):
        entries = [
            {"id": crawl, "cdx-api": self.url(f"/elsewhere/{crawl}-index"), "from": first, "to": last}
            for crawl, (first, last) in CRAWLS.items()
        ]
        return json.dumps(entries)

    def _serve(self, request):
        for piece, replies in self.faults.items():
            if piece in request.target and replies:
                return replies.pop(0)
        if request.path in self.files:
            first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
            return Reply(self.files[request.path][first : last + 1], 206)
        crawl = request.path.strip("/").removesuffix("-index")
        return self._index(self.lines[crawl], request.query) if crawl in CRAWLS else Reply("Not found", 404)

    def _index(self, lines, query):
        wanted = query["url"][0]
        lines = [line for line in lines if wanted.strip("*") in line["url"]]
        if "showNumPages" in query:
            return json.dumps({"pages": -(-len(lines) // self.page_size), "pageSize": 5, "blocks": len(lines)})
        start = int(query["page"][0]) * self.page_size
        if start >= len(lines):
            return Reply(json.dumps({"message": "Page invalid"}), 400)
        first, last = query.get("from", ["0"])[0], query.get("to", ["9"])[0]
        found = [line for line in lines[start : start + self.page_size] if first <= line["timestamp"] <= last]
        if not found:
            return Reply(json.dumps({"message": f"No Captures found for: {wanted}"}), 404)
        return Reply("".join(json.dumps(line) + "\n" for line in found), headers={"Content-Type": "text/x-ndjson"})
