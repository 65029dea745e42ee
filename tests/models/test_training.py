from dataclasses import replace

import pytest

from emodels_pipeline.config.settings import MULTILINGUAL_ENCODER, ModelSettings
from emodels_pipeline.document import Document, LabelledPage, Page
from emodels_pipeline.errors import EmodelsError
from emodels_pipeline.models.model import Model
from emodels_pipeline.models.preparation import starting_models
from emodels_pipeline.models.sampling import TrainingSample
from emodels_pipeline.models.storage import DEFAULT_ENCODER
from emodels_pipeline.models.training import train_model
from emodels_pipeline.spiders.demo import SHOPS
from tests.models.tiny import tiny_transformer

RANKER = ModelSettings(reader_steps=0, multilingual=False)


def event(site, number, **labels):
    day, state = number + 13, ["Билеты есть", "Распродано"][number % 2]
    html = (
        f'<html lang="ru"><meta name="code" content="EV{site}{number}"><a href="/">Афиша</a>'
        f"<h1>Концерт {'абвгдежз'[number]}{'икл'[site % 3]}ова</h1><img class=poster src='/p/{number}.jpg'>"
        f"<p class=d{site}>Дата: {day} сентября 2025</p><p>Цена: {number + 1} 200,50 ₽</p><p class=state>{state}</p>"
    )
    known = {
        "date": f"2025-09-{day}",
        "price": f"{number + 1}200.50",
        "poster": f"https://s{site}.example/p/{number}.jpg",
        "state": state.upper(),
        "code": f"EV{site}{number}",
    }
    return LabelledPage(Page.from_html(html, f"https://s{site}.example/{number}"), known | labels)


def events(**labels):
    return [event(site, n, **{k: label(n) for k, label in labels.items()}) for site in range(3) for n in range(6)]


def trained_item(pages, folder, settings=RANKER):
    train_model(pages, [], settings, folder)
    return Model.load(folder).read([Document(event(7, 7).page)])[0].item


def test_fields_of_every_type_are_learned_in_another_script(tmp_path):
    assert trained_item(events(), tmp_path) == event(7, 7).labels


def test_labels_typed_in_a_spreadsheet_teach_as_clean_ones_do(tmp_path):
    typed = events(date=lambda n: f"{n + 13}/09/2025", price=lambda n: f"{n + 1},200.5")
    assert trained_item(typed, tmp_path) == event(7, 7).labels


def test_a_visible_only_model_keeps_ignoring_meta_tags(tmp_path):
    item = trained_item(events(), tmp_path, ModelSettings(reader_steps=0, multilingual=False, visible_only=True))
    assert (item["code"], item["date"]) == (None, "2025-09-20")


def test_a_label_that_is_not_on_its_page_is_not_taught_as_absent(tmp_path):
    train_model(events(date=lambda n: "1999-01-01" if n else "2025-09-13"), [], RANKER, tmp_path)
    assert Model.load(tmp_path).stored.fields["date"].profile.presence == pytest.approx(1, abs=0.01)


def test_records_are_left_to_wrappers(tmp_path, capsys):
    assert "cast" not in trained_item(events(cast=lambda n: [{"name": "Ada"}]), tmp_path)
    assert "'cast' holds records" in capsys.readouterr().err


def test_too_little_data_says_how_much_is_needed(tmp_path):
    with pytest.raises(EmodelsError, match="at least 3 labelled pages, and the train split has 2"):
        train_model(events()[:2], [], RANKER, tmp_path)
    with pytest.raises(EmodelsError, match="at least 3 pages that show their labels"):
        train_model([replace(page, labels={"name": "Elsewhere"}) for page in events()], [], RANKER, tmp_path)


def test_a_folder_that_holds_no_base_model_is_refused(tmp_path):
    with pytest.raises(EmodelsError, match="has no "):
        train_model(events(), [], ModelSettings(base_model=str(tmp_path), multilingual=False), tmp_path / "model")


def test_the_tagger_learns_and_a_cut_run_resumes_to_the_same_weights(tmp_path):
    pages = [page for shop in SHOPS[:3] for page in shop.pages(3)]
    settings = ModelSettings(base_model=tiny_transformer(), reader_steps=60)
    losses, resumed = {}, {}

    def noting(notes):
        return lambda name, value, step: name == "tagger_loss" and notes.update({step: value})

    def cut(name, value, step):
        if (name, step) == ("tagger_loss", 55):
            raise KeyboardInterrupt

    train_model(pages, [], settings, tmp_path / "whole", noting(losses))
    with pytest.raises(KeyboardInterrupt):
        train_model(pages, [], settings, tmp_path / "cut", cut, tmp_path / "checkpoints")
    train_model(pages, [], settings, tmp_path / "cut", noting(resumed), tmp_path / "checkpoints")

    assert resumed == {step: losses[step] for step in range(51, 61)}
    assert (tmp_path / "whole" / "tagger.onnx").read_bytes() == (tmp_path / "cut" / "tagger.onnx").read_bytes()
    assert sum(losses[step] for step in range(41, 61)) < sum(losses[step] for step in range(1, 21))
    assert Model.load(tmp_path / "cut").read([Document(pages[0].page)])[0].item["name"] == pages[0].labels["name"]


def test_the_shipped_tagger_is_fine_tuned_to_find_what_no_rule_cuts_out(tmp_path):
    def notice(site, number):
        first = ["mary", "golden", "silver", "sea", "black", "north"][number]
        ship = f"{first} {['rose', 'hind', 'cloud', 'pearl', 'queen', 'wind', 'dawn', 'star'][(site + 3 * number) % 8]}"
        html = f"<h1>Notice {number}</h1><p class=s{site}>at dawn the vessel {ship} left the quay with {number} hands"
        return LabelledPage(Page.from_html(html, f"https://s{site}.example/{number}"), {"hull": ship})

    pages = [notice(site, number) for site in range(6) for number in range(5)]
    parameters = train_model(pages, [], ModelSettings(reader_steps=25), tmp_path)
    assert parameters["base_model"].startswith(DEFAULT_ENCODER)
    assert Model.load(tmp_path).read([Document(notice(8, 5).page)])[0].item == {"hull": "north star"}


@pytest.mark.parametrize(
    ("pages", "settings", "expected"),
    [
        (events, {}, (MULTILINGUAL_ENCODER, DEFAULT_ENCODER)),
        (lambda: [event(site, 0) for site in range(300)], {}, (MULTILINGUAL_ENCODER, MULTILINGUAL_ENCODER)),
        (events, {"multilingual": True}, (MULTILINGUAL_ENCODER, MULTILINGUAL_ENCODER)),
        (events, {"multilingual": False}, (DEFAULT_ENCODER, DEFAULT_ENCODER)),
        (events, {"encoder": DEFAULT_ENCODER}, (DEFAULT_ENCODER, DEFAULT_ENCODER)),
        (events, {"base_model": "."}, (MULTILINGUAL_ENCODER, ".")),
        (lambda: [*SHOPS[0].pages(4), event(0, 0)], {}, (DEFAULT_ENCODER, DEFAULT_ENCODER)),
    ],
)
def test_the_pages_languages_choose_the_models_unless_the_user_has(pages, settings, expected):
    encoder, tagger = starting_models(ModelSettings(**settings), TrainingSample(pages(), 1000))
    assert (encoder.partition("@")[0], tagger.base.partition("@")[0]) == expected


def test_every_site_is_trained_on_however_many_there_are():
    pages = [event(site, 0) for site in range(2100)]
    assert list(TrainingSample(pages)) == pages


def test_a_large_dataset_is_sampled_across_its_sites():
    pages = [event(0, n % 8) for n in range(50)] + [event(site, 0) for site in range(1, 5)]
    sample = list(TrainingSample(pages, limit=8))
    assert len(sample) == 8
    assert len({labelled.page.site for labelled in sample}) == 5
    assert all(labelled in pages for labelled in sample)
