"""What a URL's spelling tells: its clean form, its shape, and the parts that may name an item."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from w3lib.url import safe_url_string

_LONGEST_URL = 2000
_TRACKING = (
    r"(?:utm|mtm|pf_rd|pd_rd)_\w+|pk_(?:campaign|cpn|kwd|keyword|source|medium|content|cid|vid)|_hs(?:enc|mi)"
    r"|[gd]clid|[gw]braid|gad_\w+|(?:fb|ms|tt|tw|y)clid|srsltid|igshid|mc_[ce]id|_g[al]|mkt_tok|ref_"
)
# Application servers use these names. Any other may as well be a seminar's, until `session_parameters` finds it.
_SESSION = r"phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken"
_NOISE = re.compile(rf"(?:{_TRACKING}|{_SESSION})(?:=.*)?", re.IGNORECASE)
_SESSION_IN_PATH = re.compile(rf";(?:{_SESSION}|sid)=[^/]*", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d)[\w.-]{12,}")
_IDENTIFIER = re.compile(r"(?<!sess)(?<!session)(?<!session_)(?<!s)id$|sku$", re.IGNORECASE)
_FEWEST_MARKED_PAGES = 4
_SAFE = re.compile(r"[\w/:?&=#.,;+~-]*", re.ASCII)
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_PAGE_PARAMETER = re.compile(r"(?:p|pg|paged?|page_?n(?:o|um|umber)|pagina|seite|start|offset)=\d+", re.IGNORECASE)
_PAGE_STEP = re.compile(r"/(?:page|pagina|seite)[/_-]?\d+(?:\.html?)?/?$", re.IGNORECASE)
_WORD = re.compile(r"[a-z]{1,12}")
_FOLDER = re.compile(r"[a-z]{1,12}|[a-z]{2}[-_][a-zA-Z]{2,4}")
_ROUTE = re.compile(r"\w+=(?:[a-z_/.]|%2F){3,40}")
_SCRIPT = re.compile(r"(?:index|default)\.\w+|.*\.(?:php|aspx?|jsp|cfm|cgi|do)", re.IGNORECASE)


class Address(NamedTuple):
    """A clean URL in parts. Each parameter is `name=value`, as it was written."""

    origin: str
    steps: tuple[str, ...]
    parameters: tuple[str, ...]

    @property
    def is_home(self) -> bool:
        return not (self.steps or self.parameters)


def clean_url(url: str, sessions: frozenset[str] = frozenset()) -> str | None:
    """Drop a password, the fragment and what tracks the visitor, as the parameters `sessions`. None if it is no URL."""
    try:
        parts = urlsplit(url if _SAFE.fullmatch(url) else safe_url_string(url))
        if parts.scheme not in _DEFAULT_PORTS or not parts.hostname or parts.port == 0 or len(url) > _LONGEST_URL:
            return None
    except ValueError:
        return None
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS[parts.scheme])
    kept = [pair for pair in parts.query.split("&") if pair and not _NOISE.fullmatch(pair)]
    query = "&".join(pair for pair in kept if name_of(pair) not in sessions)
    path = _SESSION_IN_PATH.sub("", parts.path) or "/"
    return f"{parts.scheme}://{host}{path}" + (f"?{query}" if query else "")


@lru_cache(maxsize=4096)
def address_of(url: str) -> Address:
    location, _, query = url.partition("?")
    scheme, _, host, *steps = location.split("/")
    return Address(f"{scheme}//{host}", tuple(filter(None, steps)), tuple(query.split("&")) if query else ())


def on_host(url: str, origin: str) -> str | None:
    """Return a URL as its host spells it, or None if it is another's. Links often differ in `www.` or the scheme."""
    if url.startswith(f"{origin}/"):
        return url
    written = address_of(url).origin
    hosts = {text.partition("://")[2].removeprefix("www.") for text in (written, origin)}
    return origin + url.removeprefix(written) if len(hosts) == 1 else None


def name_of(parameter: str) -> str:
    return parameter.partition("=")[0]


def session_parameters(urls: Iterable[str]) -> frozenset[str]:
    """Name the parameters that put a token on most of a page's links, wherever those lead.

    A token that differs from link to link may be each item's own, if its name says so or it is all that differs.
    """
    pages: set[Address] = set()
    marked: dict[str, set[Address]] = defaultdict(set)
    tokens: dict[str, set[str]] = defaultdict(set)
    for address in map(address_of, urls):
        own = [pair for pair in address.parameters if _TOKEN.fullmatch(pair.partition("=")[2])]
        pages.add(page := address._replace(parameters=tuple(pair for pair in address.parameters if pair not in own)))
        for pair in own:
            marked[name_of(pair)].add(page)
            tokens[name_of(pair)].add(pair)
    enough = max(_FEWEST_MARKED_PAGES, 0.8 * len(pages))
    names = (name for name, found in marked.items() if len(found) >= enough)
    return frozenset(name for name in names if len(tokens[name]) == 1 or not _IDENTIFIER.search(name))


@lru_cache(maxsize=4096)
def without_paging(url: str) -> Address:
    """Return what all the pages of one list have in common."""
    location, _, query = url.partition("?")
    origin, steps, _ = address_of(_PAGE_STEP.sub("/", location))
    if steps and steps[-1].lower().startswith(("index.", "default.")):
        steps = steps[:-1]
    parameters = sorted(pair for pair in query.split("&") if pair and not _PAGE_PARAMETER.fullmatch(pair))
    return Address(origin, steps, tuple(parameters))


@lru_cache(maxsize=4096)
def shape_of(url: str) -> str:
    """Return what the URLs of one template are likely to share, such as `/product/*.html` or `/news/#/#/*`."""
    address, shape = address_of(url), []
    for position, step in enumerate(address.steps):
        stem, dot, ending = step.rpartition(".")
        if is_script(step) or (position == 0 and len(address.steps) > 1 and _FOLDER.fullmatch(step)):
            shape.append(step)
        elif dot and _WORD.fullmatch(ending) and position == len(address.steps) - 1:
            shape.append(f"{'#' if stem.isdigit() else '*'}.{ending}")
        else:
            shape.append("#" if step.replace("-", "").isdigit() else "*")
    # Where one script serves every page, a parameter does the work of the path.
    is_one_script = all(step.lower().startswith(("index.", "default.")) for step in address.steps[-1:])
    routes = [pair for pair in address.parameters[:1] if is_one_script and _ROUTE.fullmatch(pair)]
    return "?".join(["/" + "/".join(shape), *routes])


def is_script(step: str) -> bool:
    """Tell whether a step of a path names a program or a folder's own page, and so no item."""
    return bool(_SCRIPT.fullmatch(step))
