from itertools import count

from emodels_pipeline import terminal


def test_without_a_terminal_progress_is_a_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "monotonic", count(step=4).__next__)
    assert list(terminal.track(range(7), "Reading")) == list(range(7))
    assert list(terminal.track((page for page in "abc"), "Fetching")) == list("abc")
    assert capsys.readouterr().err.splitlines() == [
        "Reading: 3 of 7 after 0:00:12",
        "Reading: 6 of 7 after 0:00:24",
        "Fetching: 3 after 0:00:12",
    ]
