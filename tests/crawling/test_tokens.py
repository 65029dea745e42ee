import pytest

from emodels_pipeline.crawling.tokens import differs_only_in_tokens

RESULT = '{"gtin": "4006381333931"}'


@pytest.mark.parametrize(
    ("html", "old", "new", "expected"),
    [
        ("<input value={}>", "9f8e7d6c5b4a", "a1B2c3D4e5F6g7", True),
        ("<script>now = {}</script>", "1700000000", "1700086400", True),
        ("<!-- took {} s -->", "0.1", "0.25", True),
        ("<script>price = {}</script>", "1999", "2499", False),
        ("<p>{}</p>", "4006381333931", "4006381333948", False),
        ("<p class={}>", "in-stock-now", "out-of-stock", False),
        ("<!-- a -->{}", "1.50", "2.50", False),
        ("<p>{}", "a", "<s>a", False),
    ],
)
def test_only_a_token_that_is_no_value_may_differ(html, old, new, expected):
    assert differs_only_in_tokens(html.format(old).encode(), html.format(new).encode(), RESULT) is expected
