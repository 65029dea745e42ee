"""Faults that come from outside: other commands, servers and sites."""

import socket

import pytest

from emodels_pipeline.models.tracking import tracker
from emodels_pipeline.store.batches import source_folder
from emodels_pipeline.store.locks import write_lock
from tests.faults.trials import COMMANDS, assert_at_rest, assert_clear, champion_version, inside, state
from tests.faults.victims import Command, run, wait_until


def test_two_first_commands_at_once_store_everything_once(story):
    home = story.rewind("import")
    outcomes = [command.wait() for command in [Command(home, *COMMANDS["import"]) for _ in range(2)]]
    assert sorted((outcome.status, outcome.output.splitlines()[-1]) for outcome in outcomes) == [
        (0, "Source shop: 14 records, 0 new."),
        (0, "Source shop: 14 records, 14 new."),
    ]
    assert state(home) == story.chapters["import"].state
    assert_at_rest(home)


def test_a_command_says_that_it_waits_and_holds_up_no_reader(story):
    home = story.rewind("crawl")
    with inside(home), write_lock(source_folder("spider")):
        crawl = Command(home, *COMMANDS["crawl"])
        wait_until(lambda: "Waiting for another command" in crawl.output)
        assert run(home, "query", "SELECT 1 FROM records").status == 0
    assert crawl.wait().status == 0
    assert state(home) == story.chapters["crawl"].state


def test_two_promotions_at_once_leave_one_champion_here_and_in_mlflow(story):
    home = story.rewind("promote")
    assert [command.wait().status for command in [Command(home, "promote", "shop", n) for n in (1, 2)]] == [0, 0]
    assert state(home)["champion"]
    with inside(home), tracker() as mlflow:
        assert int(mlflow.client.get_model_version_by_alias("shop", "champion").version) == champion_version(home)


@pytest.fixture(params=["refuses", "hangs"])
def dead_server(request):
    """A port that is ours, on which nothing ever answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if request.param == "hangs":
            port.listen(64)
        yield f"http://127.0.0.1:{port.getsockname()[1]}"


def test_an_mlflow_server_that_is_down_is_named_and_the_champion_serves_on(story, dead_server):
    before = state(home := story.rewind())
    impatient = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "1", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    environment = {"MLFLOW_TRACKING_URI": dead_server, **impatient}
    for arguments in (COMMANDS["train"], ("promote", "shop", 2)):
        assert_clear(run(home, *arguments, environment=environment), "MLflow", dead_server)
    assert (state(home), champion_version(home)) == (before, 1)
    assert_at_rest(home)


@pytest.mark.parametrize("dead_server", ["hangs"], indirect=True)
@pytest.mark.parametrize(("command", "cause"), [("crawl", "no answer from its site"), ("repair", "it timed out")])
def test_a_site_that_hangs_is_given_up_and_its_last_crawl_stays(story, dead_server, command, cause):
    before = state(home := story.rewind())
    settings = home / "emodels.toml"
    settings.write_text(settings.read_text().replace(story.server.proxy, dead_server) + "timeout = 0.3\n")
    outcome = run(home, *COMMANDS[command])
    assert_clear(outcome, cause)
    assert (outcome.orphans, state(home)) == ([], before)
    assert_at_rest(home)
