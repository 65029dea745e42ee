"""The roles of a product's codes: the seller's SKU, and the maker's part number."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import compress, islice
from urllib.parse import unquote

from emodels_pipeline.document.align import fold
from emodels_pipeline.document.mention import Mention
from emodels_pipeline.document.vocabulary import OFFER_PARTS
from emodels_pipeline.fields.captions import captioned
from emodels_pipeline.fields.layout import Layout, Line, once_per_page
from emodels_pipeline.fields.product_data import in_markup, in_scripts, script_objects
from emodels_pipeline.fields.type import Role, RoleCandidate
from emodels_pipeline.fields.words import lower, words

_CODE = re.compile(r"[^\W_](?:[a-zA-Z0-9а-яА-Я_./-]{0,38}[a-zA-Z0-9а-яА-Я])?")
_WHOLE_CODE = re.compile(rf"(?<![\w./-]){_CODE.pattern}")
_AFTER_CAPTION = re.compile(
    rf"(?P<mark>[ .]*[:：#№]*[ #]*\n?:? ?)(?P<code>(?:[A-Z\d.-]{{1,12}} ){{1,4}}[A-Z\d.-]{{2,12}}$|{_CODE.pattern})",
    re.MULTILINE,
)
_SKU_NAME = re.compile(r"(?:data-)?(sku|(?:product|item|article|listing)[_-]?(?:sku|code|number|no|id))", re.IGNORECASE)
_PLAIN_CODE = re.compile(r"(?=(?:\D*\d){3})[A-Z][A-Z\d]*(?:[-_./][A-Z\d]+)+|[A-Z]{1,4}\d{5,}[A-Z]*")
_MAY_BE_A_CODE = re.compile(r"\d|[A-Z]-[A-Z]")
_IN_URL = re.compile(r"(?<![a-zA-Z0-9])[a-zA-Z]{0,4}\d[a-zA-Z0-9]{3,24}(?![a-zA-Z0-9])")
_NO_CODE = re.compile(r"(?i)\W*|0|n/?a|none|null|undefined|.{41,}|.*[{}].*")
_MOST, _LONGEST_LINE = 300, 150

_SKU_PRIOR = {
    "bias": -1.4,
    # The markup, the attributes and the address often repeat one internal id, so a clear caption outweighs all three.
    "text.sku": 5.5,
    "text.reference": 2.8,
    "text.mpn": 0.8,
    "text.model": 0.6,
    "text.any_caption": 0.1,
    "text.any_number": 0.6,
    "text.named_sku": 2.2,
    "text.only_code": 2.4,
    "text.beside_title_and_in_url": 3.0,
    "text.anywhere": 0.9,
    "markup.sku": 2.6,
    "markup.offer": 2.2,
    "markup.id": 1.6,
    "source.sku": 1.6,
    "source.id": 1.0,
    "source.of_product": 2.0,
    "url.confirms": 1.5,
    "url.step": 1.45,
}


def _is_code(text: str) -> bool:
    return 2 < len(text) <= 40 and (any(map(str.isdigit, text)) or (text.isupper() and "-" in text))


def _is_near(layout: Layout, code: Mention) -> bool:
    """Tell whether a code stands near the title, and is set off from its caption, as it is not in a sentence."""
    start = layout.start_of(code)
    is_set_off = re.search(r"[:：#№.\n]", layout.before(start, 2))
    return bool(is_set_off and layout.closeness(start) > 0.5 and layout.is_main[layout.row_at(start)])


@once_per_page
def _coded_lines(layout: Layout) -> list[Line]:
    """Return the lines that may have a code's caption, since they or the next may have a code."""
    lines = layout.lines_in(~layout.is_aside)
    return [line for line in lines if _MAY_BE_A_CODE.search(layout.document.text, line.start, line.end + 20)]


@once_per_page
def captioned_codes(layout: Layout, caption: str) -> list[Mention]:
    """Return the codes that follow one of the `words`. Only the plainest captions count in running text."""
    text, codes, find = layout.document.text, [], words(caption).finditer
    lines = [line for line in _coded_lines(layout) if caption == "sku" or len(line.text) < _LONGEST_LINE]
    for match in islice((match for line in lines for match in find(layout.lower, line.start, line.end)), _MOST):
        if after := _AFTER_CAPTION.match(text, match.end()):
            start, end = after.span("code")
            # Adjacent tags leave no space between a code and the word after it.
            node = layout.document.nodes[layout.index_at(start)]
            end = min(end, node.offset + len(node.text))
            is_set_off = after["mark"] or node.offset == start or not match[0][-1].isalpha()
            is_code = _is_code(text[start:end]) or (caption == "sku" and re.fullmatch(r"[A-Z]\d", text[start:end]))
            if is_set_off and is_code and not text.startswith(("%", " %"), end):
                codes.append(layout.shown(start, end))
    return codes


def _worded_codes(layout: Layout, caption: str) -> Iterator[Mention]:
    """Yield the values of a caption that has a line to itself. There a code may be a plain word, or as `Lamp 15`."""
    for value in captioned(layout, caption):
        first, *rest = value.value.split()
        is_short = len(rest) < 3 and _CODE.fullmatch(first) and not _NO_CODE.fullmatch(value.value)
        # A word of the title is the product's name.
        is_name = lower(value.value) in lower(layout.title) and not _is_code(value.value) and not first.isupper()
        is_whole = not rest or (_is_code(value.value) and not _is_code(first))
        if is_short and is_whole and (caption == "sku" or not is_name):
            yield value


def _shown_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    codes = {caption: captioned_codes(layout, caption) for caption in ("sku", "reference", "mpn", "any_number")}
    other_codes = {code.place for code in (*codes["mpn"], *captioned_codes(layout, "gtin"))}
    codes["sku"] = codes["sku"] or list(_worded_codes(layout, "sku"))
    codes["model"] = [code for code in _worded_codes(layout, "model") if _is_near(layout, code)]
    near = {code.value for found in codes.values() for code in found if _is_near(layout, code)}
    if not near:
        values = (value for value in captioned(layout, "any_caption") if _PLAIN_CODE.fullmatch(value.value))
        codes["any_caption"] = [value for value in values if _is_near(layout, value)]
        near = {code.value for code in codes["any_caption"]}
    is_alone = len(near) == 1 and not any(in_markup(layout).texts("sku"))
    for caption, found in codes.items():
        for code in found:
            if caption == "mpn" or code.place not in other_codes:
                start = layout.start_of(code)
                trust = 0.8 + 0.4 * layout.closeness(start) - 0.4 * layout.is_hidden[layout.row_at(start)]
                yield RoleCandidate("text", code, {caption: trust, "only_code": is_alone and code.value in near})
    is_named = layout.table.named(OFFER_PARTS["sku"]) & layout.is_main
    for node in compress(layout.document.nodes, is_named[layout.table.owners].tolist()):
        if _CODE.fullmatch(node.text) and _is_code(node.text):
            yield RoleCandidate("text", layout.shown(node.offset, node.offset + len(node.text)), {"named_sku": 1})


def _echo_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    """Yield the codes beside the title that have no caption, but that the address repeats in some spelling."""
    path = fold(layout.url_path)
    others = fold(" ".join([layout.title, *(code.value for code in captioned_codes(layout, "mpn"))]))
    for match in _WHOLE_CODE.finditer(layout.document.text, max(layout.centre - 100, 0), layout.centre + 400):
        code = fold(match[0])
        if code in path and sum(map(str.isdigit, code)) >= 5 and code not in others:
            yield RoleCandidate("text", layout.shown(*match.span()), {"beside_title_and_in_url": 1})
            yield RoleCandidate("url", Mention(match[0], path="url", text=match[0]), {"confirms": 1})


def _in_attributes(layout: Layout) -> Iterator[tuple[str, Mention]]:
    for element in layout.table.elements_of(~layout.is_aside):
        for attribute, value in element.items():
            is_input = attribute == "name" and element.tag == "input"
            name = (is_input or attribute.startswith("data-")) and _SKU_NAME.fullmatch(value if is_input else attribute)
            if name:
                yield name[1].lower(), layout.attribute(element, "value" if is_input else attribute)


def _in_any_script(layout: Layout) -> Iterator[tuple[str, Mention]]:
    """A key that ends in `id` is the database's, and would outvote the SKU that the same script has."""
    for script, steps, tree in script_objects(layout):
        for key, value in tree.items():
            if isinstance(value, str) and _SKU_NAME.fullmatch(key) and not key.lower().endswith("id"):
                yield key.lower(), Mention(value, path=script.path((*steps, key)), text=value)


def _source_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    """Yield what the page's attributes and scripts call a SKU or an id. A name with many values is a list's."""
    found = (*islice(_in_attributes(layout), _MOST), *islice(_in_any_script(layout), _MOST))
    named = [(name, code) for name, code in found if _is_code(code.value)]
    uses, repeats = Counter(name for name, _ in named), Counter((name, code.value) for name, code in named)
    for name, code in named:
        share = repeats[name, code.value] / uses[name]
        yield RoleCandidate("source", code, {"sku" if "sku" in name else "id": 0.4 + 0.6 * share})
    for code in islice(in_scripts(layout).offer_texts("sku"), 1):
        if not _NO_CODE.fullmatch(code.value):
            yield RoleCandidate("source", code, {"of_product": 1})


def _url_candidates(layout: Layout, others: list[RoleCandidate]) -> Iterator[RoleCandidate]:
    """The address confirms another source's code, and proposes the long numbers in its path."""
    address = unquote(re.sub(r"^\w+://[^/]*|#.*", "", layout.document.url)).lower()
    for code in dict.fromkeys(candidate.mention.value for candidate in others):
        is_telling = len(code) > 3 and code.lower() in address and re.search(r"\d{3}", code)
        if is_telling and re.search(rf"(?<!\d){re.escape(code.lower())}(?!\d)", address):
            yield RoleCandidate("url", Mention(code, path="url", text=code), {"confirms": 1})
    # The parts of a path narrow down from left to right.
    for code in reversed(_IN_URL.findall(unquote(layout.url_path))):
        if sum(map(str.isdigit, code)) >= 5 and not layout.document.url.startswith("file:"):
            yield RoleCandidate("url", Mention(code, path="url", text=code), {"step": 1})
            if code in layout.document.text and (shown := re.search(rf"(?<!\w){code}(?!\w)", layout.document.text)):
                yield RoleCandidate("text", layout.shown(*shown.span()), {"anywhere": 1})


def _markup_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    product = in_markup(layout)
    stated = {
        "sku": islice(product.texts("sku"), 1),
        "offer": (code for offer in product.offers[:1] for code in offer.texts("sku", "itemOffered.sku")),
        "id": (
            *product.texts("productID", "productGroupID"),
            *layout.markup.meta("product:retailer_item_id", "product:sku", "og:sku", "sku"),
        ),
    }
    for cue, mentions in stated.items():
        for mention in mentions:
            if not _NO_CODE.fullmatch(code := re.sub(r"(?i)^(?:sku|mpn|isbn)\s?:\s?", "", mention.value)):
                yield RoleCandidate("markup", mention.meaning(code), {cue: 1})


def _sku_candidates(layout: Layout) -> list[RoleCandidate]:
    candidates = [*_markup_candidates(layout), *_shown_candidates(layout), *_echo_candidates(layout)]
    # Attributes and scripts cost more to read than they add to a plain statement.
    if not any("sku" in candidate.cues for candidate in candidates):
        candidates += _source_candidates(layout)
    return [*candidates, *_url_candidates(layout, candidates)]


def _mpn_candidates(layout: Layout) -> Iterator[RoleCandidate]:
    stated = list(in_markup(layout).texts("mpn", "offers.mpn"))
    for source, codes in (("markup", stated), ("text", captioned_codes(layout, "mpn"))):
        yield from (RoleCandidate(source, code, {"mpn": 1}) for code in codes[:1])


SKU = Role(
    "sku", r"(?:product )?sku|(?:product|item|article) (?:code|number|no)", _sku_candidates, _SKU_PRIOR, ranker=0.5
)
MPN = Role(
    "mpn", r"mpn|(?:manufacturer )?part (?:number|no)", _mpn_candidates, {"bias": -1, "markup.mpn": 3, "text.mpn": 2.5}
)
