import pytest

from tests.faults.trials import COMMANDS, WORK, champion_version
from tests.faults.upgrades import UPGRADES
from tests.faults.victims import Moment, run


# `benchmarks.faults` has many more, and the daemon's.
@pytest.mark.parametrize(("work", "seed"), [(work, seed) for work in WORK if work != "daemon" for seed in (0, 1)])
def test_a_killed_command_is_finished_by_running_it_again(story, work, seed):
    assert story.trial(work, "kill", seed)


@pytest.mark.parametrize("work", UPGRADES)
def test_a_killed_upgrade_is_finished_by_the_next_command(upgrade, work):
    assert upgrade.trial(work, "kill", 0)


def test_a_training_that_is_killed_during_its_evaluation_is_not_done_again(story):
    home = story.rewind("train")
    assert run(home, *COMMANDS["train"], fault="kill", moment=Moment("reports", 3)).status == -9
    story.finish("train")
    assert champion_version(home) == 1
