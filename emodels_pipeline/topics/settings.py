"""Making and checking a topic's settings."""

from pydantic import ValidationError

from emodels_pipeline.config.fetch import TopicSettings
from emodels_pipeline.config.section import describe_faults
from emodels_pipeline.errors import UsageError
from emodels_pipeline.topics.language import language_code
from emodels_pipeline.topics.text import words


def topic_settings(name: str, **values: object) -> TopicSettings:
    """Take a command's or a function's arguments, of which None stands for the default."""
    given = {key: value for key, value in values.items() if value is not None}
    try:
        return TopicSettings.model_validate({"name": name, **given})
    except ValidationError as error:
        raise UsageError(describe_faults(error)) from error


def tidied(topic: TopicSettings) -> TopicSettings:
    """Return the settings with a trimmed name, a bare language code and no blank example, or raise `UsageError`."""
    language = language_code(topic.language) if topic.language else None
    if not words(topic.name):
        raise UsageError("The topic is empty. Name it in a word or a few, such as 'cricket'.")
    if topic.remove_english and language == "en":
        raise UsageError("Removing English would leave nothing of pages in English. Give another language.")
    examples = [example for example in topic.examples if words(example)]
    return topic.model_copy(update={"name": topic.name.strip(), "language": language, "examples": examples})
