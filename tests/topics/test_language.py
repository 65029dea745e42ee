import pytest

from emodels_pipeline.topics.language import language_code, other_language, without_english
from tests.topics.texts import CRICKET, GERMAN_SOUP, HINDI_CRICKET, HINDI_SOUP, SOUP


@pytest.mark.parametrize(("text", "code"), [(" HI ", "hi"), ("zh-CN", "zh"), ("pt_BR", "pt"), ("iw", "he")])
def test_codes_as_people_normalise_them(text, code):
    assert language_code(text) == code


@pytest.mark.parametrize(
    ("text", "code", "other"),
    [
        (HINDI_CRICKET, "hi", None),
        (HINDI_CRICKET, "en", "hi"),
        (GERMAN_SOUP, "en", "de"),
        (HINDI_SOUP * 20 + SOUP * 12, "hi", None),
        (HINDI_SOUP * 2 + SOUP * 200, "hi", "en"),
        ("", "hi", None),
        ("12:30", "hi", None),
    ],
)
def test_a_fair_share_of_the_text_decides(text, code, other):
    assert other_language(text, code) == other


def test_latin_words_go_from_another_script_and_numbers_stay():
    text = f"Home\n{CRICKET} {HINDI_SOUP}\nभारत ने 2011 में World Cup जीता।"
    assert without_english(text) == f"{HINDI_SOUP}\nभारत ने 2011 में जीता।"


def test_only_english_sentences_go_from_a_language_in_latin_letters():
    assert without_english(f"{GERMAN_SOUP} {SOUP}\n{CRICKET}") == GERMAN_SOUP
