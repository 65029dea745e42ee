"""Reading the literals in JavaScript without running it.

Numbers stay as they are written, so that a price of 12.50 keeps its zero. Whatever only running the code could tell,
such as a sum or a call, is null.
"""

import json
import re
from contextlib import suppress
from typing import NamedTuple, TypeAlias, cast
from urllib.parse import unquote

Tree: TypeAlias = "str | bool | list[Tree] | dict[str, Tree] | None"

MAX_DEPTH = 48
_MAX_JSON_FAILURES = 8

_DECODER = json.JSONDecoder(strict=False, parse_float=str, parse_int=str, parse_constant=lambda _: None)
_TOKEN = re.compile(
    r"""(?:\s|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))*+
    (?:(?P<string>"(?:[^"\\\n]++|\\(?s:.))*+"?|'(?:[^'\\\n]++|\\(?s:.))*+'?|`(?:[^`\\]++|\\(?s:.))*+`?)
      |(?P<number>-?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?(?![\w$]))
      |(?P<word>JSON\.parse\b|[\w$]++|![01]\b)
      |(?P<mark>.|\Z))""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "0": "", "\n": ""}
_CONSTANTS = {"true": True, "!0": True, "false": False, "!1": False}
_CLOSERS = ("}", "]", ")", "")
_VALUE_ENDS = (",", ";", *_CLOSERS)


class Token(NamedTuple):
    kind: str
    text: str


def read_json(text: str, start: int = 0) -> tuple[Tree, int] | None:
    """Return the JSON that begins at an offset, and its end."""
    with suppress(ValueError, RecursionError):
        return _DECODER.raw_decode(text, start)
    return None


class LiteralReader:
    """Reads values from an offset on, and never steps back. After `budget` tokens, the text seems to end."""

    def __init__(self, text: str, start: int, budget: int) -> None:
        self._text = text
        self._variables: dict[str, Tree] = {}
        self._json_failures = 0
        self.budget = budget
        self.position = self._next_end = start
        self._look_ahead()

    def literal(self, depth: int = 0) -> Tree:
        """Read an object, an array, a string, a number, a constant or a `JSON.parse` of a string."""
        if depth > MAX_DEPTH or self._next.text in (*_VALUE_ENDS, "("):
            return None
        if self._next.text == "{" and (parsed := self._json()):
            return parsed
        if self._next.text in ("{", "["):
            return self._object(depth + 1) if self._take().text == "{" else self._array(depth + 1)
        token = self._take()
        if token.text == "JSON.parse":
            return self._parsed(depth + 1)
        if token.kind == "string":
            return _unquoted(token.text)
        if token.kind == "number":
            return token.text
        return _CONSTANTS.get(token.text, self._variables.get(token.text))

    def called_function(self) -> Tree:
        """Read `(function(a,b){a.x=b;return {y:a}}({},1))`, in which Nuxt 2 passes repeated values as arguments."""
        if not all(self._accept(text) for text in ("(", "function", "(")):
            return None
        names = [token.text for token in iter(self._take_unless_closer, None) if token.kind == "word"]
        if not (self._accept(")") and self._accept("{")):
            return None
        start = self.position
        while self._next.text not in _CLOSERS:
            self._skip_expression()
            self._take_unless_closer()
        self._accept("}")
        self._accept(")")
        if not self._accept("("):
            return None
        body = LiteralReader(self._text, start, self.budget)
        body._variables = dict(zip(names, self._array(1), strict=False))
        returned = body._returned()
        self.budget = min(self.budget, body.budget)
        return returned

    def _returned(self) -> Tree:
        while self._next.text not in _CLOSERS:
            if self._accept("return"):
                return self.literal()
            self._assign()
            self._skip_expression()
            self._take_unless_closer()
        return None

    def _assign(self) -> None:
        """Carry out `a.key = value` or `a[0] = value`, if that is what comes next."""
        if self._next.text not in self._variables:
            return
        target = self._variables[self._take().text]
        if self._accept(".") and isinstance(target, dict) and self._next.kind == "word":
            key = self._take().text
            if self._accept("="):
                target[key] = self._value(1)
        elif isinstance(target, list) and self._accept("["):
            index = self._value(1)
            if self._accept("]") and self._accept("=") and index == str(len(target)):
                target.append(self._value(1))

    def _value(self, depth: int) -> Tree:
        """Read one expression, which is null unless it is a literal and no more."""
        if self._accept("Array"):
            self._skip_expression()
            return []
        value = self.literal(depth)
        if self._next.text in _VALUE_ENDS:
            return value
        self._skip_expression()
        return None

    def _json(self) -> Tree:
        """Read an object that is plain JSON at the speed of C. An error there costs a count of all lines before it."""
        if self._json_failures >= _MAX_JSON_FAILURES or not self._text.startswith('"', self._next_end):
            return None
        tree, self._next_end = read_json(self._text, self._next_end - 1) or (None, self._next_end)
        if tree is None:
            self._json_failures += 1
        else:
            self._take()
        return tree

    def _object(self, depth: int) -> dict[str, Tree]:
        members = {}
        while self._next.text not in _CLOSERS:
            key = self._take() if self._next.kind != "mark" else None
            if key and self._accept(":"):
                members[(_unquoted(key.text) or "") if key.kind == "string" else key.text] = self._value(depth)
            else:
                self._skip_expression()
            self._take_unless_closer()
        self._take()
        return members

    def _array(self, depth: int) -> list[Tree]:
        elements = []
        while self._next.text not in _CLOSERS:
            elements.append(self._value(depth))
            self._take_unless_closer()
        self._take()
        return elements

    def _parsed(self, depth: int) -> Tree:
        """Read the bracket after `JSON.parse`."""
        if not self._accept("("):
            return None
        is_encoded = self._accept("decodeURIComponent") and self._accept("(")
        source = next(iter(self._array(depth)), None)
        if is_encoded:
            self._array(depth)
        if not isinstance(source, str):
            return None
        parsed = read_json((unquote(source) if is_encoded else source).lstrip())
        return parsed[0] if parsed else None

    def _skip_expression(self) -> None:
        depth = 0
        while self._next.text and (depth or self._next.text not in _VALUE_ENDS):
            text = self._take().text
            depth += (text in ("{", "[", "(")) - (text in _CLOSERS)

    def _accept(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _take_unless_closer(self) -> Token | None:
        return None if self._next.text in _CLOSERS else self._take()

    def _take(self) -> Token:
        token, self.position = self._next, self._next_end
        self.budget -= 1
        self._look_ahead()
        return token

    def _look_ahead(self) -> None:
        match = _TOKEN.match(self._text, self.position) if self.budget > 0 else None
        kind = cast(str, match.lastgroup) if match else "mark"
        self._next = Token(kind, match[kind] if match else "")
        self._next_end = match.end() if match else self.position


def _unquoted(literal: str) -> str | None:
    """Return a string's text, or None if it is unclosed or has code in it."""
    if len(literal) < 2 or literal[0] != literal[-1] or (literal[0] == "`" and "${" in literal):
        return None
    if "\\" not in literal:
        return literal[1:-1]
    # An emoji is escaped as two halves, which this round trip joins.
    return _ESCAPE.sub(_unescaped, literal[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2] or escape[3]:
        return chr(int(code, 16))
    return _ESCAPED.get(escape[4], escape[4])
