"""Small functions that select, test and convert the tags of a soup. The names and arguments are CmonCrawl's."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any, TypeAlias

from bs4 import Tag

from emodels_pipeline.plugins.metadata import PipeMetadata, metadata_logger

Transform: TypeAlias = Callable[[Any], Any]
Transforms: TypeAlias = Mapping[str, Transform | Sequence[Transform]]
Check: TypeAlias = Callable[[dict[str, Any], PipeMetadata], bool]


def get_text_transform(tag: Tag, recursive: bool = True) -> str | None:
    """Return all of the tag's text, or only its own first text node. It is a transform, not a maker of one."""
    node = tag if recursive else tag.find(string=True, recursive=False)
    return None if node is None else node.text


def get_attribute_transform(attr_name: str) -> Transform:
    return lambda tag: tag.get(attr_name)


def get_tag_transform(tag_desc: str) -> Transform:
    return lambda tag: tag.select_one(tag_desc)


def get_tags_transform(tag_desc: str) -> Transform:
    return lambda tag: tag.select(tag_desc)


def get_text_list_transform(sep: str = "") -> Transform:
    return lambda tags: sep.join(tag.text for tag in tags)


def chain_transforms(trans: Sequence[Transform]) -> Transform:
    """Return a transform that applies these in turn, and stops at None."""

    def chained(value: Any) -> Any:
        for step in trans:
            if value is not None:
                value = step(value)
        return value

    return chained


def all_same_transform(dict: Mapping[str, Any], fc: Transform | Sequence[Transform]) -> Transforms:
    return {key: fc for key in dict}  # noqa: C420 - the argument hides `dict.fromkeys`


def transform(dict: Mapping[str, Any], transforms: Transforms) -> dict[str, Any]:
    """Put each value through the transform, or the list of them, that its key has."""
    chains = {key: [steps] if callable(steps) else steps for key, steps in transforms.items()}
    return {key: chain_transforms(chains.get(key, ()))(value) for key, value in dict.items()}


def extract_transform(
    tag: Tag | None, extract_dict: Mapping[str, str], extract_transform_dict: Transforms
) -> dict[str, Any]:
    """Take each selector's first match under the tag, and transform it. With no tag there are no fields."""
    if tag is None:
        return {}
    matches = {name: None if css is None else tag.select_one(css) for name, css in extract_dict.items()}
    return transform(matches, extract_transform_dict)


def combine_dicts(dicts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge them. For each key, the first value that is not None wins."""
    merged: dict[str, Any] = {}
    for values in dicts:
        merged |= {key: value for key, value in values.items() if merged.get(key) is None}
    return merged


def check_required(required_fields: Mapping[str, bool], extractor_name: str, non_empty: bool = False) -> Check:
    """Return a check that every field is there, and that those mapped to true are not None (nor empty, if asked)."""

    def is_blank(value: object) -> bool:
        return value is None or (non_empty and isinstance(value, Sized) and len(value) == 0)

    def check(extracted_dict: dict[str, Any], metadata: PipeMetadata) -> bool:
        for name, needs_value in required_fields.items():
            if name not in extracted_dict or (needs_value and is_blank(extracted_dict[name])):
                page = {"domain_record": metadata.domain_record}
                metadata_logger.info("%s found no %s", extractor_name, name, extra=page)
                return False
        return True

    return check


def must_exist_filter(soup: Tag, filter_list: Iterable[str]) -> bool:
    return all(soup.select_one(css) is not None for css in filter_list)


def must_not_exist_filter(soup: Tag, filter_list: Iterable[str]) -> bool:
    return all(soup.select_one(css) is None for css in filter_list)
