"""The functions that a written spider cleans its values with. Their source is copied into it, so keep them short."""

import re
from datetime import datetime

from parsel import Selector, SelectorList


def texts(nodes: SelectorList[Selector]) -> list[str]:
    found = (node.xpath("string()").get(node.get()) for node in nodes)
    return [" ".join(text.split()) for text in found if text.strip()]


def text(nodes: SelectorList[Selector], pattern: str = r".+") -> str | None:
    return next((found for text in texts(nodes) for found in re.findall(pattern, text)), None)


def amount(nodes: SelectorList[Selector], point: str = ".") -> str | None:
    digits = text(nodes, r"\d(?:[\d.,' ]*\d)?")
    return digits and re.sub(rf"[^\d{point}]", "", digits).replace(point, ".")


def day(nodes: SelectorList[Selector], form: str) -> str | None:
    written = text(nodes, re.sub(r"%[a-zA-Z]", r"\\w+", re.escape(form)))
    return written and str(datetime.strptime(written, form).date())
