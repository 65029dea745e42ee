"""Reading a value by the words before it, whatever tags they stand in. Captions outlive most redesigns."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from emodels_pipeline.document import Document
from emodels_pipeline.document.align import Slice, find
from emodels_pipeline.wrappers.contract import View
from emodels_pipeline.wrappers.dom.cuts import WHOLE
from emodels_pipeline.wrappers.dom.rules import DomRules
from emodels_pipeline.wrappers.dom.struck import StruckText
from emodels_pipeline.wrappers.nodes import lineage
from emodels_pipeline.wrappers.wrapper import FieldRules

_LONGEST_CAPTION = 40
_COLONS = (":", "：")
_CAPTION_TAGS = ("th", "dt", "label")
# Any other text is a caption only in a block that holds little but it and its value.
_MOST_NODES_IN_BLOCK = 4
_MOST_COPIES = 5
_MOST_RIVALS = 40
_USUAL = 0.8
_FIGURE = re.compile(r"\d")
_MARKS_AT_END = re.compile(r"[^\w:：#)]*$")


def caption_before(document: Document, offset: int) -> str:
    """Return the words that come before a place in the visible text: in its own text node, or else the one before."""
    index = document.node_at(offset)
    own = document.text[document.nodes[index].offset : offset]
    words = own if any(map(str.isalpha, own)) or index == 0 else document.nodes[index - 1].text
    is_caption = len(words) <= _LONGEST_CAPTION and any(map(str.isalpha, words))
    return _MARKS_AT_END.sub("", words) if is_caption else ""


def usual_caption(field: FieldRules, values: Mapping[Document, str]) -> str:
    """Return the caption that leads to a field's value on nearly all of some pages, if one does."""
    copies = ((page, start) for page, value in values.items() for start, _ in find(page, value)[:_MOST_COPIES])
    captions = Counter(caption for copy in copies if _is_plausible(caption := caption_before(*copy), field))
    for caption, _ in captions.most_common(_MOST_COPIES):
        read = [(after_caption(document, caption, field), value) for document, value in values.items()]
        if sum(found is not None and found[0] == value for found, value in read) >= _USUAL * len(values):
            return caption
    return ""


def _is_plausible(caption: str, field: FieldRules) -> bool:
    """Whatever comes before a value is not its caption, unless it has a colon or a rule goes by it."""
    rules = field.rules.rules if isinstance(field.rules, DomRules) and caption else ()
    return caption.endswith(_COLONS) or any(rule.basis == "caption" and caption in rule.select for rule in rules)


def captions_of_figures(documents: Sequence[Document]) -> tuple[str, ...]:
    """Return the captions that figures have on most of some pages."""
    counts = Counter(
        caption
        for document in documents
        for caption in dict.fromkeys(caption_before(document, offset) for offset in _figures(document))
    )
    usual = (caption for caption, count in counts.items() if caption and 2 * count > len(documents))
    return tuple(islice(usual, _MOST_RIVALS))


def _figures(document: Document) -> Iterator[int]:
    for node in document.nodes:
        if len(node.text) <= _LONGEST_CAPTION and (figure := _FIGURE.search(node.text)):
            yield node.offset + figure.start()


def after_caption(document: Document, caption: str, field: FieldRules) -> tuple[str, Slice] | None:
    """Return the first value of a field that follows a caption, and its slice of the visible text."""
    if not isinstance(rules := field.rules, DomRules) or field.shape.parts:
        return None
    struck = {rule.struck for rule in rules.rules} - {None}
    cuts = dict.fromkeys([*(rule.cut for rule in rules.rules if rule.basis == "caption"), WHOLE])
    for start, end in _following(document, caption):
        text, element = document.text[start:end], document.nodes[document.node_at(start)].element
        if struck and View(document).derive(StruckText).is_struck(element) not in struck:
            continue
        for first, last in islice((place for cut in cuts for place in cut.slices(text)), 1):
            if value := field.shape.spell(text[first:last], document):
                return value, (start + first, start + last)
    return None


def _following(document: Document, caption: str) -> Iterator[Slice]:
    """Yield the text after each copy of a caption: the rest of its node, or else the next node."""
    for index, node in enumerate(document.nodes):
        if not node.text.startswith(caption):
            continue
        rest = node.text.removeprefix(caption)
        if any(map(str.isalnum, rest)):
            if not rest[0].isalnum() or not caption[-1].isalnum():
                yield node.offset + len(node.text) - len(rest.lstrip()), node.offset + len(node.text)
        elif _leads_to_next(document, index):
            value = document.nodes[index + 1]
            yield value.offset, value.offset + len(value.text)


def _leads_to_next(document: Document, index: int) -> bool:
    """Tell whether a text node is set as the caption of the next."""
    node = document.nodes[index]
    if index + 1 == len(document.nodes) or document.nodes[index + 1].text.endswith(_COLONS):
        return False
    if node.text.endswith(_COLONS) or node.element.tag in _CAPTION_TAGS:
        return True
    blocks = map(document.nodes_in, lineage(node.element))
    return any(index + 1 in block and len(block) <= _MOST_NODES_IN_BLOCK for block in blocks)
