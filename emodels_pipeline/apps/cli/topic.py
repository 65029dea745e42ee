"""`emodels topic score` and `emodels topic collect`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option, Typer

from emodels_pipeline.apps.cli.shared import finish, given, settings
from emodels_pipeline.terminal import json_line, say, track

if TYPE_CHECKING:
    from emodels_pipeline.sources import Failure
    from emodels_pipeline.topics import ScoredPage, TopicSettings

commands = Typer(no_args_is_help=True, help="Score or collect pages on a topic, in any language.")

Topic = Annotated[str, Argument(metavar="TOPIC", help="A word or a few, in English or the pages' language.")]
Examples = Annotated[list[str] | None, Option("--example", metavar="TEXT", help="A text on the topic; repeatable.")]
Language = Annotated[str | None, Option(metavar="CODE", help="Want only pages in this language, such as hi.")]
RemoveEnglish = Annotated[bool, Option("--remove-english", help="Take the English out of each text first.")]
PerWord = Annotated[bool, Option("--per-word", help="Score by the mean cosine of the text's words.")]
Encoder = Annotated[str | None, Option(metavar="NAME", help="Another sentence encoder: a Hub name or a folder.")]


@commands.command()
def score(
    context: Context,
    name: Topic,
    inputs: Annotated[list[str], Argument(metavar="INPUT", help="Files, folders, URLs or lists of URLs.")],
    examples: Examples = None,
    language: Language = None,
    remove_english: RemoveEnglish = False,
    per_word: PerWord = False,
    encoder: Encoder = None,
    workers: Annotated[int, Option(min=1, metavar="N", help="The number of processes.")] = 1,
) -> None:
    """Print each page's URL and its score, from 0 to 1."""
    from emodels_pipeline.sources import read_pages
    from emodels_pipeline.topics import TopicScorer

    topic, pages = _topic(context), read_pages(inputs, settings().fetch)
    _print(track(TopicScorer(topic).score_many(pages, workers), "Scoring"))


@commands.command()
def collect(
    context: Context,
    name: Topic,
    start_urls: Annotated[
        list[str] | None, Argument(metavar="URL|LIST", help="Where to start. By default, a Wikipedia search.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where texts go.")] = Path("data"),
    search_url: Annotated[str | None, Option(metavar="URL", help="A SearXNG, or a MediaWiki's api.php.")] = None,
    follow: Annotated[
        Literal["none", "host", "any"],
        Option(case_sensitive=False, help="Follow no links, those on the start pages' hosts, or all."),
    ] = "host",
    max_pages: Annotated[int | None, Option(min=1, metavar="N", help="Pages to fetch.  [default: 100]")] = None,
    threshold: Annotated[float | None, Option(metavar="SCORE", help="Keep above this.  [default: 0.25]")] = None,
    adaptive_threshold: Annotated[bool, Option("--adaptive-threshold", help="Raise it as Scrapegoat does.")] = False,
    examples: Examples = None,
    language: Language = None,
    remove_english: RemoveEnglish = False,
    per_word: PerWord = False,
    encoder: Encoder = None,
) -> None:
    """Crawl for pages on a topic, save their texts, and print the URL and score of each."""
    from emodels_pipeline.topics.crawl import TopicCrawl
    from emodels_pipeline.topics.folder import save_texts

    _print(save_texts(TopicCrawl(_topic(context), settings().fetch).outcomes(), output))


def _topic(context: Context) -> "TopicSettings":
    from emodels_pipeline.topics import TopicSettings
    from emodels_pipeline.topics.scoring import topic_settings

    return topic_settings(**given(context, TopicSettings.model_fields))


def _print(answers: Iterable["ScoredPage | Failure"]) -> None:
    from emodels_pipeline.sources import Failure

    failures = 0
    for answer in answers:
        line: dict[str, object]
        if isinstance(answer, Failure):
            failures += 1
            line = {"url": answer.url, "error": answer.message}
        else:
            line = {"url": answer.page.url, "score": answer.score}
            line |= {"language": answer.other_language} if answer.other_language else {}
        print(json_line(line), flush=True)
    if failures:
        say(f"Pages that failed: {failures}. Each has a line with its error.")
    finish(failures)
