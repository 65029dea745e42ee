"""Scrapling's adaptive selectors, in its own environment. Each case on stdin is a selector, a way and two pages."""

import json
import sys
import tempfile

from scrapling import Selector

answers = []
with tempfile.TemporaryDirectory() as folder:
    for number, (selector, way, old, new) in enumerate(json.load(sys.stdin)):
        options = {"url": "http://shop.test/", "adaptive": True, "storage_args": {"storage_file": f"{folder}/db"}}
        Selector(old, **options).css(selector, identifier=str(number), auto_save=True)
        found = Selector(new, **options).css(selector, identifier=str(number), adaptive=True)
        # It finds one element again, and is given the benefit of that element's like and of all its text.
        found = [found[0], *found[0].find_similar()] if way == "list" and len(found) == 1 else found
        texts = [node.attrib.get("content") if way == "content" else str(node.get_all_text(" ")) for node in found]
        answers.append(texts if way == "list" else next(iter(texts), None))
json.dump(answers, sys.stdout)
