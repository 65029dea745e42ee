"""Our real server in a thread, and a scripted stand-in for one."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import requests

from emodels_pipeline.apps.server.app import create_app
from emodels_pipeline.apps.server.listen import http_server
from emodels_pipeline.apps.server.service import Limits
from emodels_pipeline.config.fetch import FetchSettings
from tests.mockserver import Reply

KEY = "test-key"
MUG = """<html lang="en"><title>Blue mug</title><h1>Blue mug</h1><p class="price">$12.50</p><p>SKU: MUG-7</p>
<p>In stock</p><button>Add to cart</button>"""


@dataclass
class Api:
    url: str

    @property
    def endpoint(self):
        return f"{self.url}/v1/extract"

    def post(self, queries, key=KEY, **options):
        return requests.post(self.endpoint, json=queries, auth=key and (key, ""), timeout=120, **options)

    def ask(self, url, **fields):
        response = self.post([{"url": url, "pageType": "product", **fields}])
        assert response.status_code == 200
        return response.json()[0]


@contextmanager
def serving(keys=(KEY,), allow_private=True, timeout=30, render="never", headers=(), **limits):
    fetch = FetchSettings(timeout=timeout, headers=dict(headers))
    app = create_app(fetch, keys, allow_private, 1, Limits(**limits), render)
    server = http_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield Api(f"http://127.0.0.1:{listener.getsockname()[1]}")
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def closed_port():
    """Yield a URL of ours on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/"


def answering(errors=None):
    """Return a route that answers in the protocol, last query first. `errors` maps a URL to its error."""

    def route(request):
        rows = [
            {"query": {"id": "1-a", "userQuery": query}}
            | (
                {"error": errors[query["url"]]}
                if query["url"] in (errors or {})
                else {query["pageType"]: {"name": "é"}}
            )
            for query in reversed(json.loads(request.body))
        ]
        return Reply(json.dumps(rows), headers={"Content-Type": "application/json"})

    return route


def sent_urls(server):
    return [[query["url"] for query in json.loads(request.body)] for request in server.requests]
