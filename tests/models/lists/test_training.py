import json
import random
import shutil

import pytest

from emodels_pipeline.config.settings import ModelSettings
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.metrics import Counts
from emodels_pipeline.models.evaluation.evaluation import evaluate
from emodels_pipeline.models.evaluation.promotion import judge
from emodels_pipeline.models.lists.model import ListModel
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.training import train_model
from tests.models.lists.pages import framed

FIRMS = ["Acme Ltd", "Globex GmbH", "Initech Inc", "Umbrella Ltd", "Hooli Inc", "Stark GmbH"]
JOBS = ["Baker", "Senior Welder", "Night Nurse", "Data Analyst", "Bus Driver", "Head Gardener", "Tax Adviser"]
TOWNS = ["Oslo", "Leeds", "Porto", "Graz", "Lyon"]


def board(site, number):
    """A page of jobs. Nothing in the markup names the employer or the town, and each site has its own classes."""
    draw, origin = random.Random(site * 100 + number), f"https://jobs{site}.test"
    records = [
        {
            "role": job,
            "link": f"{origin}/job/{number}-{index}",
            "employer": draw.choice(FIRMS),
            "town": draw.choice(TOWNS),
        }
        | {"pay": str(draw.randrange(20, 90) * 1000)}
        for index, job in enumerate(draw.sample(JOBS, 5))
    ]
    rows = "".join(
        f'<li class="j{site}x"><h2><a href="{job["link"]}">{job["role"]}</a></h2>'
        f'<div class="e{site}x">{job["employer"]}</div>'
        f'<div class="t{site}x">{job["town"]}</div><div>€{int(job["pay"]):,}</div></li>'
        for job in records
    )
    following = f"{origin}/?page={number + 1}"
    html = framed(f'<ul>{rows}</ul><a href="{following}">Next</a>')
    return LabelledPage(Page.from_html(html, f"{origin}/?page={number}"), {"records": records, "next": following})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train_model([board(site, number) for site in range(3) for number in (1, 2)], [], ModelSettings(), folder)
    return folder


def test_a_trained_model_reads_its_own_fields_on_a_new_site(folder):
    labelled = board(9, 1)
    assert Model.load(folder).read([Document(labelled.page)])[0].item == labelled.labels


def test_it_is_scored_by_rows_and_by_fields(folder, tmp_path):
    labelled = board(9, 1)
    records = labelled.labels["records"]
    records[0]["town"] = "Bergen"
    del records[1]["pay"]
    records[4] = {"role": "Pilot", "link": "https://jobs9.test/job/0", "employer": "Air", "town": "Rome", "pay": "1"}
    evaluation = evaluate(Model.load(folder), [labelled])
    assert evaluation.scores.fields == {
        "records": Counts(4, 5, 5),
        "records.role": Counts(4, 5, 5),
        "records.link": Counts(4, 5, 5),
        "records.employer": Counts(4, 5, 5),
        "records.town": Counts(3, 5, 5),
        "records.pay": Counts(3, 4, 4),
        "next": Counts(1, 1, 1),
    }
    evaluation.write(tmp_path / "report.html", "Jobs", {})
    assert "records.town" in (tmp_path / "report.html").read_text()


def test_a_challenger_that_finds_less_is_not_promoted(folder):
    champion = Model.load(folder)
    untrained = ListModel.pretrained(dict(champion.fields["records"].fields) | {"town": champion.fields["next"]})
    assert not judge(untrained, champion, [board(9, 1)]).promote
    assert judge(champion, untrained, [board(9, 1)]).promote


def test_confidences_fall_for_a_field_that_is_wrong_on_the_validation_pages(folder, tmp_path):
    validation = [board(site, 1) for site in range(10, 30)]
    for labelled in validation:
        for record in labelled.labels["records"]:
            record["town"] = "Bergen"
    train_model([board(site, number) for site in range(3) for number in (1, 2)], validation, ModelSettings(), tmp_path)
    before, after = (
        Model.load(path).read([Document(board(9, 1).page)], thresholds={"records.town": 0})[0].evidence["records"][0]
        for path in (folder, tmp_path)
    )
    assert after["town"].confidence < before["town"].confidence - 0.1
    assert after["employer"].confidence >= before["employer"].confidence


def test_pages_that_do_not_show_their_records_are_refused(tmp_path):
    pages = [LabelledPage(board(1, 1).page, {"records": [{"name": "Something else"}, {"name": "Another"}]})]
    with pytest.raises(EmodelsError, match="None of the 3 training pages shows its labelled records"):
        train_model(pages * 3, [], ModelSettings(), tmp_path)


def test_a_list_model_in_the_format_of_0_2_0_opens(folder, tmp_path):
    old = shutil.copytree(folder, tmp_path / "old")
    (old / "model.json").write_text(json.dumps(json.loads((old / "model.json").read_text()) | {"format": 2}))
    assert Model.load(old).read([Document(board(9, 1).page)])[0].item == board(9, 1).labels


def test_a_newer_or_broken_folder_is_refused(folder, tmp_path):
    manifest = json.loads((folder / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(EmodelsError, match="is not a whole model"):
        Model.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(EmodelsError, match="format 99"):
        Model.load(tmp_path)
