"""The classes that spiders' dicts were given. A spider keeps its class, so that its dataset never changes under it."""

import re
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from emodels_pipeline.config.environment import repository
from emodels_pipeline.store.labelling.labeller import ALIKE, DictShape, likeness
from emodels_pipeline.store.locks import write_lock
from emodels_pipeline.store.manifests import Manifest

DEFAULT_CLASS = "Item"


class _Member(BaseModel):
    source: str
    keys: list[str]
    item_class: str


class _Groups(Manifest):
    members: list[_Member] = []


def classify(source: str, shapes: Mapping[int, DictShape], given: str | None) -> tuple[dict[int, str], list[str]]:
    """Return a class for each shape of a source's dicts, and a sentence on each choice.

    The commonest shape is the spider's item, which gets the class that is `given`, if one is.
    """
    classes: dict[int, str] = {}
    notes = []
    with write_lock(repository() / "locks" / "item_classes"):
        members = list(_Groups.read_or_empty(path := repository() / "records" / "item_classes.json").members)
        known = len(members)
        for number in sorted(shapes, key=lambda number: _importance(shapes[number]), reverse=True):
            keys, is_main = sorted(shapes[number].keys), not classes
            if (is_main and given) or not keys:
                classes[number] = given or DEFAULT_CLASS
                continue
            member, reason = _choose(source, keys, members, is_main=is_main)
            members += [] if member in members else [member]
            classes[number] = member.item_class
            advice = f" To choose another, set item_class in [sources.{source}]." if is_main else ""
            notes.append(
                f"Dicts with the keys {', '.join(keys)} are of the class {member.item_class}, {reason}.{advice}"
            )
        if len(members) > known:
            _Groups(members=members).write(path)
    return classes, notes


def _importance(shape: DictShape) -> tuple[bool, int, int]:
    return bool(shape.keys), shape.pages, len(shape.keys)


def _choose(source: str, keys: list[str], members: list[_Member], *, is_main: bool) -> tuple[_Member, str]:
    own = [member for member in members if member.source == source]
    if member := _likest(keys, own) or (own[0] if own and is_main else None):
        return member, "as before"
    if other := _likest(keys, (member for member in members if member.source != source)):
        member = _Member(source=source, keys=keys, item_class=other.item_class)
        return member, f"since their keys are like those of {other.source}"
    if is_main and all(member.item_class != DEFAULT_CLASS for member in members):
        return _Member(source=source, keys=keys, item_class=DEFAULT_CLASS), "as the first dicts are"
    stem = "".join(word.capitalize() for word in re.split(r"[\W_]+", source))[:45] + DEFAULT_CLASS
    taken = {member.item_class for member in members}
    name = next(
        name for number in range(len(taken) + 1) if (name := f"{stem}{number + 1 if number else ''}") not in taken
    )
    return _Member(source=source, keys=keys, item_class=name), "since no other dicts have such keys"


def _likest(keys: list[str], members: Iterable[_Member]) -> _Member | None:
    best = max(members, key=lambda member: likeness(keys, member.keys), default=None)
    return best if best and likeness(keys, best.keys) >= ALIKE else None
