from emodels_pipeline.models.evaluation.mistakes import TextPiece, WorstMistakes
from tests.evaluation.marked import marked_page


def worst(*pages):
    mistakes = WorstMistakes()
    for marked in pages:
        for answer in marked.answers:
            mistakes.add(marked, answer, 0.5)
    return list(mistakes)


def test_both_values_are_marked_in_the_visible_text():
    html = "<p>Was <b>$15</b>, <a href='/sale'>now</a> $12 only</p>"
    (mistake,) = worst(marked_page(html, {"price": "$12"}, {"price": ("$15", 0.9)}))
    assert (mistake.kind, mistake.severity, mistake.given, mistake.expected) == ("wrong", 0.9, ["$15"], ["$12"])
    assert mistake.passages == [
        [
            TextPiece("Was "),
            TextPiece("$15", given=True),
            TextPiece(", now "),
            TextPiece("$12", expected=True),
            TextPiece(" only"),
        ]
    ]


def test_overlapping_values_are_marked_as_both():
    (mistake,) = worst(marked_page("<p>By Ada King</p>", {"author": "Ada King"}, {"author": ("By Ada", 0.9)}))
    pieces = [piece for piece in mistake.passages[0] if piece.text]
    assert pieces == [TextPiece("By ", True, False), TextPiece("Ada", True, True), TextPiece(" King", False, True)]


def test_values_far_apart_get_short_passages_of_their_own():
    (mistake,) = worst(marked_page(f"<p>K1 {'filler ' * 500} K2</p>", {"sku": "K2"}, {"sku": ("K1", 0.9)}))
    assert [[piece.text for piece in passage if any(piece[1:])] for passage in mistake.passages] == [["K1"], ["K2"]]
    assert sum(len(piece.text) for passage in mistake.passages for piece in passage) < 300


def test_a_hidden_value_has_its_path_and_a_label_that_is_nowhere_has_no_passage():
    (mistake,) = worst(marked_page("<p>Text</p>", {"title": "Absent"}, {"title": ("Hidden", 0.9)}))
    assert (mistake.paths, mistake.passages) == (["meta/title"], [])


def test_a_list_shows_only_the_elements_at_fault():
    guesses = {"parts": [("egg", 0.9), ("Print", 0.8), ("oil", 0.2)]}
    (mistake,) = worst(marked_page("<li>egg<li>oil<li>Print", {"parts": ["egg", "oil"]}, guesses))
    assert (mistake.given, mistake.expected) == (["Print"], ["oil"])
    assert [piece.text for piece in mistake.passages[0] if piece.expected] == ["oil"]


def test_the_surest_mistakes_are_kept_one_to_a_site():
    wrong = [
        marked_page(
            "<p>a b</p>", {"x": "a"}, {"x": ("b", 0.5 + site / 20 + page / 100)}, url=f"https://s{site}.test/{page}"
        )
        for page in (1, 2, 0)
        for site in range(8)
    ]
    withheld = marked_page("<p>a b</p>", {"x": "a"}, {"x": ("a", 0.25)}, url="https://shy.test/")
    right = marked_page("<p>a b</p>", {"x": "a", "y": None}, {"x": ("a", 0.9), "y": ("b", 0.1)})
    kept = worst(withheld, right, *wrong)
    assert [mistake.url for mistake in kept[:-1]] == [f"https://s{site}.test/2" for site in (7, 6, 5, 4)]
    assert (kept[-1].kind, kept[-1].severity) == ("missed", 0.75)


def test_a_miss_shows_the_guess_that_was_withheld():
    (mistake,) = worst(marked_page("<p>Was $15, now $12</p>", {"price": "$12"}, {"price": ("$15", 0.3)}))
    assert (mistake.kind, mistake.given, mistake.expected) == ("missed", ["$15"], ["$12"])
    assert [piece.text for piece in mistake.passages[0] if piece.given] == ["$15"]
