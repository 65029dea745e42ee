import numpy as np
import pytest

from emodels_pipeline.document import Page
from emodels_pipeline.errors import UsageError
from emodels_pipeline.models.encoder import Encoder
from emodels_pipeline.sources import Failure
from emodels_pipeline.topics import TopicScorer, TopicSettings
from tests.topics.texts import CRICKET, ENCODER, HINDI_CRICKET, HINDI_SOUP, MORE_CRICKET, SOUP, TAXES, html


def scorer(name="cricket", **settings):
    return TopicScorer(TopicSettings(name=name, encoder=ENCODER, **settings))


def scored(body, name="cricket", **settings):
    return scorer(name, **settings).score(Page.from_html(body, "https://news.example/a"))


@pytest.mark.parametrize(("on", "off"), [(CRICKET, SOUP), (HINDI_CRICKET, HINDI_SOUP)])
@pytest.mark.parametrize("topic", [" cricket", "क्रिकेट"])
def test_the_default_threshold_parts_pages_whatever_the_language_of_either(topic, on, off):
    assert 0 < scored(html(off), topic).score < 0.25 < scored(html(on), topic).score <= 1


def test_the_default_encoder_reads_kannada():
    health = TopicScorer(TopicSettings(name="health"))
    on = "ವೈದ್ಯರು ಆಸ್ಪತ್ರೆಯಲ್ಲಿ ರೋಗಿಗಳಿಗೆ ಔಷಧಿ ಮತ್ತು ಚಿಕಿತ್ಸೆ ನೀಡಿದರು."
    off = "ರೈಲು ಬೆಳಿಗ್ಗೆ ಬೆಂಗಳೂರಿನಿಂದ ಮೈಸೂರಿಗೆ ಹೊರಡುತ್ತದೆ."
    assert health.score(Page.from_html(html(off))).score < 0.25 < health.score(Page.from_html(html(on))).score


def test_examples_settle_what_the_name_means():
    insects = ["Crickets and grasshoppers are insects that chirp at night.", "The larvae hatch from eggs in the soil."]
    page = html("These small brown insects rub their wings together, and lay their eggs in damp ground.")
    assert scored(page, examples=[*insects, " "]).score > max(0.25, 2 * scored(page).score)


def test_menus_and_comments_are_left_out_and_inline_words_kept():
    body = html(
        f"{SOUP} <!-- cricket --> Add <b>salt</b> and <a href=/p>pepper</a>.", TAXES * 3, links={"/c": "Cricket"}
    )
    assert scored(body).text == f"{SOUP} Add salt and pepper.\n{TAXES * 3}"


def test_a_page_with_no_main_text_is_scored_by_all_that_is_visible():
    result = scored("<nav><a href=/a>Cricket scores</a></nav>")
    assert result.text == "Cricket scores"
    assert result.score > 0.25
    assert scored("").score == scored("<p>*** --- ***</p>").score == 0


@pytest.mark.parametrize("stop", [". ", " "])
def test_the_end_of_a_long_text_counts(stop):
    opening, ending = (stop.join([text.rstrip(".")] * 12) + stop for text in (TAXES, CRICKET))
    assert scored(html(opening)).score < 0.25 < scored(html(opening + ending * 2)).score


def test_per_word_is_the_mean_cosine_of_the_words():
    topic, bat, soup = Encoder(ENCODER).encode(["cricket", "bat", "सूप"])
    expected = np.mean([bat @ topic, bat @ topic, soup @ topic])
    assert scored("<p>bat, सूप bat.</p>", per_word=True).score == pytest.approx(expected, abs=1e-3)


def test_a_language_is_filtered_only_when_asked_for():
    assert scored(html(CRICKET)).other_language is None
    assert scored(html(HINDI_CRICKET), language="HI-in").score == scored(html(HINDI_CRICKET)).score
    wrong = scored(html(CRICKET), language="hi")
    assert (wrong.score, wrong.other_language) == (0, "en")


def test_a_language_that_cannot_be_recognised_filters_nothing_and_says_so(capsys):
    assert scored(html(CRICKET), language="mai").score > 0.25
    assert "'mai' cannot be told from others" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": " ? "}, "The topic is empty"),
        ({"language": "Hindi"}, "'Hindi' is not a language code"),
        ({"language": "en", "remove_english": True}, "would leave nothing"),
    ],
)
def test_wrong_settings_are_explained(settings, message):
    with pytest.raises(UsageError, match=message):
        scorer(**settings)


def test_a_bad_page_costs_only_itself_and_workers_change_nothing():
    pages = [
        Page.from_html(html(CRICKET), "a"),
        Page("b", b"%PDF-1.7 \x00"),
        Failure("c", "gone"),
        Page.from_html("<p>" + "word " * 201_000, "d"),
        *(Page.from_html(html(MORE_CRICKET, f"Day {day}."), f"e{day}") for day in range(6)),
    ]
    shared = list(scorer().score_many(pages, workers=2))
    assert shared == list(scorer().score_many(pages))
    assert [isinstance(answer, Failure) for answer in shared] == [False, True, True, True] + [False] * 6
    assert "not a web page" in shared[1].message
    assert "the limit is 1,000,000" in shared[3].message
