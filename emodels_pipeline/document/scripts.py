"""The data in a page's scripts, as named trees. No script is run, and JSON-LD is `structured`'s."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from lxml.html import HtmlElement

from emodels_pipeline.document.document import Document
from emodels_pipeline.document.javascript import MAX_DEPTH, LiteralReader, Tree, read_json
from emodels_pipeline.document.structured import plain_text

# The limits for one page. What lies beyond them is not read.
MAX_TOKENS = 400_000
MAX_NODES = 200_000
MAX_CHARACTERS = 10_000_000
_MAX_KEY = 200
_LONG_SCRIPT = 5000
# The JSON parser's error counts the lines before it, so it is tried only until it has failed this often.
_MAX_JSON_FAILURES = 200
# What it takes of the budget of tokens to look at an opening bracket.
_OPENING_COST = 10

_IS_CODE = re.compile(r"\s*(module|\w+/(x-)?(java|ecma)script)?\s*(;|$)")
_OPENING = re.compile(
    r"""[=(,:]\s*+(?P<literal>(?P<json>\[?\s*+\{\s*+"|\[1,")|\{\s*+[\w$'/]|\[\s*+[{\[]|JSON\.parse\("""
    r"|(?P<function>\(function\())"
)
_NAME_BEFORE = re.compile(r"""([\w$][\w$.]*+)(?:\[["']([\w$-]++)["']\]|\(\s*+["'][^"']*+["']|["'])?\s*+$""")
_GLOBAL = re.compile(r"^(?:window|self|globalThis|this)\.")
_SERIAL = re.compile(r"\d{4,}|[^\w$.-]")
_PLAIN_KEY = re.compile(r"[^\W\d][\w-]*")
_FLIGHT_ROW = re.compile(r"(?:^|\n)[0-9a-f]+:(?=[\[{])")

Steps: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead from a tree's root to a part of it."""


class Script(NamedTuple):
    """One tree. Its `name` is its element's id or its variable's, and `number` counts those of that name from 1."""

    name: str
    number: int
    tree: Tree

    def path(self, steps: Steps) -> str:
        """Return a part's place on its page, as `script[__NEXT_DATA__].props.variants[0].price`."""
        name = self.name if self.number == 1 else f"{self.name}#{self.number}"
        return f"script[{name}]" + "".join(map(written_step, steps))


@lru_cache(maxsize=4096)
def written_step(step: str | int) -> str:
    if isinstance(step, str) and _PLAIN_KEY.fullmatch(step):
        return f".{step}"
    return f"[{json.dumps(step, ensure_ascii=False)}]".encode(errors="replace").decode()


def scripts(document: Document, name: str | None = None, mentioning: str = "") -> list[Script]:
    """Return the trees in a page's scripts, those of JSON elements first. Given a `name`, return only those.

    A long script is read only if it has the text `mentioning`.
    """
    texts = ((element, element.text) for element in document.metadata["script"])
    elements = [element for element, text in texts if text and (len(text) < _LONG_SCRIPT or mentioning in text)]
    found = list(_in_json_elements(elements, name))
    if name is None or not found:
        found += _in_code(elements, name)
    counts: Counter[str] = Counter()
    numbered = []
    for own_name, tree in found:
        if tree and isinstance(tree, dict | list):
            counts[own_name] += 1
            numbered.append(Script(own_name, counts[own_name], tree))
    return numbered


def walk(found: Iterable[Script], leaves: bool = True) -> Iterator[tuple[Script, Steps, Tree]]:
    """Yield every part of some trees, depth first, within the limits. Parts may be shared, so walk only with this."""
    nodes = characters = 0
    wanted = object if leaves else (dict, list)
    for script in found:
        stack: list[tuple[Steps, Tree]] = [((), script.tree)]
        while stack and characters < MAX_CHARACTERS:
            steps, tree = stack.pop()
            yield script, steps, tree
            if isinstance(tree, str):
                characters += len(tree)
            elif isinstance(tree, dict | list) and len(steps) < MAX_DEPTH and nodes < MAX_NODES:
                nodes += len(tree)
                parts = [((*steps, step), part) for step, part in children(tree) if isinstance(part, wanted)]
                stack += reversed(parts[:MAX_NODES])


def children(tree: Tree) -> Iterable[tuple[str | int, Tree]]:
    if isinstance(tree, dict):
        return ((key, part) for key, part in tree.items() if len(key) <= _MAX_KEY)
    return enumerate(tree) if isinstance(tree, list) else ()


def leaf_text(tree: Tree) -> str:
    """Return a string without its markup, a number as written, `true` or `false`. Anything else has no text."""
    if isinstance(tree, bool):
        return str(tree).lower()
    if not isinstance(tree, str):
        return ""
    return tree if tree.isalnum() else plain_text(tree)


def _stable(name: str) -> str:
    """Leave out of a name what differs between the pages of a site, as in `ProductJson-7654321`."""
    return _SERIAL.sub("", _GLOBAL.sub("", name))[:80] or "json"


def _in_json_elements(elements: list[HtmlElement], wanted: str | None) -> Iterator[tuple[str, Tree]]:
    for element in elements:
        kind, text = element.get("type", "").lower(), element.text or ""
        if "json" not in kind or "ld+json" in kind:
            continue
        attributes = [key for key in element.keys() if key.startswith("data-")]  # noqa: SIM118
        name = _stable(element.get("id") or next(iter(attributes), ""))
        opening = re.search(r"\{|\[(?!CDATA)", text) if wanted in (None, name) else None
        if opening and (parsed := read_json(text, opening.start())):
            is_nuxt = name == "__NUXT_DATA__" or "data-nuxt-data" in attributes
            yield name, _unflattened(parsed[0]) if is_nuxt else parsed[0]


def _in_code(elements: list[HtmlElement], wanted: str | None) -> Iterator[tuple[str, Tree]]:
    codes = [element.text or "" for element in elements if _IS_CODE.match(element.get("type", "").lower())]
    flight = []
    for name, tree in _literals(codes, wanted):
        if name == "__next_f.push":
            flight += [part for part in tree[1:] if isinstance(part, str)] if isinstance(tree, list) else []
        else:
            yield name, tree
    yield "__next_f.push", _flight_rows("".join(flight))


def _literals(codes: list[str], wanted: str | None) -> Iterator[tuple[str, Tree]]:
    """Yield each object or array that is assigned or passed to something, with that thing's name."""
    failures, budget = 0, MAX_TOKENS
    for code in codes:
        position = 0
        while budget > 0 and (opening := _OPENING.search(code, position)):
            start, position = opening.start("literal"), opening.start() + 1
            budget -= _OPENING_COST
            name = _name_before(code, opening.start())
            if wanted not in (None, name) or not _may_be_data(name, opening):
                continue
            if opening["json"] and failures < _MAX_JSON_FAILURES:
                if parsed := read_json(code, start):
                    tree, position = parsed
                    yield name, tree
                    continue
                failures += 1
            reader = LiteralReader(code, start, budget)
            yield name, reader.called_function() if opening["function"] else reader.literal()
            position, budget = max(reader.position, position), reader.budget


def _may_be_data(name: str, opening: re.Match[str]) -> bool:
    if opening["function"]:
        return name == "__NUXT__"
    # A name of a letter or two is a minified program's, unless what follows is plainly JSON.
    return bool(opening["json"]) or (len(name) > 2 and name != "json")


def _name_before(code: str, end: int) -> str:
    window = code[max(end - 100, 0) : end]
    match = _NAME_BEFORE.search(window)
    return _stable(match[2] or match[1]) if match else "json"


def _flight_rows(stream: str) -> list[Tree]:
    """Return the rows that Next.js's app router streams to the page, a line of `id:JSON` each."""
    rows = (read_json(row.partition("\n")[0]) for row in _FLIGHT_ROW.split(stream)[1:])
    return [row[0] for row in rows if row]


def _unflattened(table: Tree) -> Tree:
    """Rebuild Nuxt 3's data from its flat array, in which objects and arrays hold the indexes of their parts."""
    if not isinstance(table, list):
        return table
    entries = {str(index): entry for index, entry in enumerate(table)}
    built: dict[str, Tree] = {}

    def build(index: Tree, depth: int) -> Tree:
        if not isinstance(index, str) or depth > MAX_DEPTH:
            return None
        if index not in built:
            built[index] = None  # A part that refers to itself ends there.
            built[index] = rebuilt(entries.get(index), depth + 1)
        return built[index]

    def rebuilt(entry: Tree, depth: int) -> Tree:
        match entry:
            case dict():
                return {key: build(index, depth) for key, index in entry.items()}
            case ["Date" | "BigInt", text]:
                return text
            case ["Set", *indexes]:
                return [build(index, depth) for index in indexes]
            case [str(wrapper), index] if wrapper.isalpha():
                return build(index, depth)
            case [*indexes]:
                return [build(index, depth) for index in indexes]
        return entry

    return build("0", 0)
