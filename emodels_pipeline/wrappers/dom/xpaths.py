"""Writing XPaths, and compiling the subset of XPath 1.0 that a wrapper file may hold."""

import re
from functools import lru_cache

from lxml import etree

_MAX_LENGTH = 2000
_MAX_SEARCHES = 3
_FUNCTIONS = frozenset(
    {"concat", "contains", "last", "name", "node", "normalize-space", "not", "position", "starts-with", "text"}
)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_LITERAL = re.compile(r"\"[^\"]*\"|'[^']*'")
_CALL = re.compile(r"(?<![\w.-])([\w.-]++)\s*\(")
_PREFIX_OR_VARIABLE = re.compile(r"\$|(?<!:):(?!:)")
_SEARCH = re.compile(r"//|descendant|ancestor|following|preceding")
_INNERMOST_PREDICATE = re.compile(r"\[[^\[\]]*\]")
_UNORDERED_SEARCH = re.compile(r"//(?=[\w*-]+(?:\[(?:@|contains\(|normalize-space\()[^\[\]]*\])+(?:/|$))")
_ANCHOR = re.compile(r"//[\w-]+(?:\[[^\[\]]*\])*(?=/)")
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def name_test(name: str) -> str:
    """Return the test for a tag or an attribute. XPath cannot name one such as `fb:like` directly."""
    if _NAME.fullmatch(name):
        return name
    return f"*[name()={quoted}]" if (quoted := literal(name)) else "*"


def literal(text: str) -> str | None:
    """Return a text in quotes, or None if XPath has no way to write it."""
    if _UNWRITABLE.search(text) or ('"' in text and "'" in text):
        return None
    return f"'{text}'" if "'" not in text else f'"{text}"'


def normalize_space(text: str) -> str:
    """Do as XPath's function of this name, to which a no-break space is no space."""
    return re.sub(r"[ \t\r\n]+", " ", text).strip(" ")


@lru_cache(maxsize=4096)
def compile_xpath(xpath: str) -> etree.XPath:
    """Compile an XPath, or raise ValueError if it is malformed or could call out or run for very long."""
    _check_limits(_without_literals(xpath))
    try:
        compiled = _compiled(xpath)
        selects_nodes = isinstance(compiled(etree.Element("html")), list)
    except etree.XPathError as error:
        raise ValueError(f"it is not valid XPath ({error})") from error
    if not selects_nodes:
        raise ValueError("the XPath selects no nodes")
    return compiled


@lru_cache(maxsize=4096)
def split_at_anchor(xpath: str) -> tuple[str, etree.XPath] | None:
    """Split a checked XPath into its opening search for some elements, and the way on from those, as `$anchors`."""
    bare = _without_literals(xpath)
    if "|" in bare or not (anchor := _ANCHOR.match(bare)):
        return None
    return xpath[: anchor.end()], _compiled(f"$anchors{xpath[anchor.end() :]}")


def _without_literals(xpath: str) -> str:
    return _LITERAL.sub(lambda match: "'" * len(match[0]), xpath)


def _compiled(xpath: str) -> etree.XPath:
    # libxml2 takes several times longer over `//p[@a]` than over the equivalent `/descendant::p[@a]`.
    for search in reversed([*_UNORDERED_SEARCH.finditer(_without_literals(xpath))]):
        xpath = f"{xpath[: search.start()]}/descendant::{xpath[search.end() :]}"
    return etree.XPath(xpath, regexp=False)


def _check_limits(bare: str) -> None:
    if len(bare) > _MAX_LENGTH:
        raise ValueError(f"an XPath may have {_MAX_LENGTH:,} characters")
    if unknown := set(_CALL.findall(bare)) - _FUNCTIONS - {"and", "or"}:
        raise ValueError(f"an XPath may call only {', '.join(sorted(_FUNCTIONS))}, and not {min(unknown)}")
    if _PREFIX_OR_VARIABLE.search(bare):
        raise ValueError("an XPath may have no variables or namespaces")
    if len(_SEARCH.findall(bare)) > _MAX_SEARCHES:
        raise ValueError(f"an XPath may search with // or a long axis {_MAX_SEARCHES} times")
    while predicates := "".join(_INNERMOST_PREDICATE.findall(bare)):
        if "/" in predicates or ".." in predicates or "::" in predicates:
            raise ValueError("an XPath's predicates may look only at the node, its attributes and its children")
        bare = _INNERMOST_PREDICATE.sub("", bare)
