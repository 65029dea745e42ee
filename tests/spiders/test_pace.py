import pytest

from emodels_pipeline.spiders.polite import Pace


def test_a_host_that_slows_is_asked_less_often_until_it_recovers():
    pace = Pace()
    for latency in (0.05, 0.05, 2, 2, 2):
        pace.answered(0, latency)
    assert pace.wait(100) == 0
    assert 1 < pace.wait(100) < 2
    for _ in range(10):
        pace.answered(0, 0.05)
    assert pace.wait(100) == 0


def test_requests_that_are_refused_together_make_one_pause():
    pace = Pace()
    for _ in range(20):
        pace.throttled(sent_at=0, now=1, retry_after=5)
    assert (pace.wait(2), pace.has_given_up) == (4, False)


@pytest.mark.parametrize(("pauses", "retry_after"), [(7, 1), (1, 86_400)])
def test_a_host_that_never_relents_is_given_up_on(pauses, retry_after):
    pace = Pace()
    for now in range(pauses):
        assert not pace.has_given_up
        pace.throttled(now + 0.5, now + 0.6, retry_after)
    assert pace.has_given_up
