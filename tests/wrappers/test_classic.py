"""What the literature says of each classic learner, on small generated pages."""

import random

import pytest

from emodels_pipeline.errors import EmodelsError, UsageError
from emodels_pipeline.wrappers import pages_needed
from tests.wrappers.pages import read, taught

COUNTRIES = [("Congo", "242"), ("Egypt", "20"), ("Belize", "501"), ("Spain", "34")]
NAMES = ["Ada", "Bob", "Cy", "Dee", "Eve", "Fay", "Gus", "Hal", "Ivy", "Jo", "Kim", "Lee", "Max", "Ned", "Oz"]


def codes(countries):
    rows = "".join(f"<B>{name}</B> <I>{code}</I><BR>" for name, code in countries)
    html = f"<HTML><TITLE>Codes</TITLE><BODY><B>Some Country Codes</B><P>{rows}<HR><B>End</B></BODY></HTML>"
    return html, {"codes": [{"country": name, "code": code} for name, code in countries]}


def test_bold_heading_and_footer_defeat_lr_but_not_hlrt():
    with pytest.raises(EmodelsError, match="No lr wrapper fits the field 'codes'"):
        taught("lr", codes(COUNTRIES))
    rules = taught("hlrt", codes(COUNTRIES)).fields["codes"].rules
    assert (rules.head, rules.tail) == ("<P>", "<HR>")
    assert [(one.left, one.right) for one in rules.attributes] == [("<B>", "</B>"), ("<I>", "</I>")]
    html, labels = codes([("Peru", "51"), ("New Zealand", "64")])
    assert read(taught("wien", codes(COUNTRIES)), html) == labels


def bracketed(countries, head="", tail=""):
    """Between the tuples stands a decoy with the first attribute's own delimiters."""
    rows = "".join(f"<li>#{len(name)}<b>{name}</b><i>{code}</i></li>#{code}<b>ad</b>" for name, code in countries)
    return f"<body>{head}<ul>{rows}</ul>{tail}</body>", codes(countries)[1]


@pytest.mark.parametrize(
    ("fails", "works", "around"),
    [
        ("hlrt", "oclr", {}),
        ("oclr", "hoclrt", {"head": "<li>#1<b>Top</b></li>", "tail": "<li>#2<b>X</b><i>1</i></li>"}),
    ],
)
def test_decoys_between_tuples_need_open_and_close(fails, works, around):
    with pytest.raises(EmodelsError, match=f"No {fails} wrapper fits"):
        taught(fails, bracketed(COUNTRIES, **around))
    html, labels = bracketed([("Peru", "51"), ("Mali", "223")], **around)
    assert read(taught(works, bracketed(COUNTRIES, **around)), html) == labels


def menu(seed, title=""):
    rng = random.Random(seed)
    names = iter(rng.sample(NAMES, 12))
    teams = [{"lead": next(names), "members": [next(names) for _ in range(size)]} for size in rng.sample([1, 2, 3], 3)]
    html = "".join(
        f"<div><h2>{team['lead']}</h2>{''.join(f'<p>{name}</p>' for name in team['members'])}</div>" for team in teams
    )
    return f"<body>{title}<main>{html}</main>{title}</body>", {"teams": teams}


@pytest.mark.parametrize("kind", ["n-lr", "n-hlrt", "softmealy", "softmealy-multi", "stalker", "dom"])
def test_nested_lists(kind):
    wrapper = taught(kind, menu(1), menu(2))
    assert all(read(wrapper, html) == labels for html, labels in map(menu, range(3, 9)))


def test_nested_lists_defeat_lr_and_with_a_heading_n_lr():
    title = "<div><h2>Teams</h2></div>"
    for kind, heading in (("lr", ""), ("n-lr", title)):
        with pytest.raises(EmodelsError, match=f"No {kind} wrapper fits"):
            taught(kind, menu(1, heading), menu(2, heading))
    assert read(taught("n-hlrt", menu(1, title), menu(2, title)), menu(3, title)[0]) == menu(3)[1]


def tagged(seed, *orders):
    """A list in which each value has a caption. An order such as `npc` says which fields a record has."""
    rng, items, records = random.Random(seed), [], []
    for order in orders:
        values = {"name": rng.choice(NAMES), "phone": str(rng.randint(100, 999)), "city": rng.choice(NAMES) + "ton"}
        keys = [key for letter in order for key in values if key[0] == letter]
        items.append("<li>" + "".join(f"<b>{key.title()}:</b> {values[key]}<br>" for key in keys) + "</li>")
        records.append({key: values[key] if key in keys else None for key in values})
    return f"<body><h1>People</h1><ul>{''.join(items)}</ul></body>", {"people": records}


IRREGULAR = [tagged(1, "npc", "nc", "cnp", "npc"), tagged(2, "nc", "npc", "cnp", "nc")]


def test_missing_and_reordered_attributes_defeat_wien():
    with pytest.raises(EmodelsError, match="WIEN needs the same fields in every record"):
        taught("wien", *IRREGULAR)


@pytest.mark.parametrize("kind", ["softmealy", "softmealy-multi", "stalker", "dom"])
def test_the_others_read_missing_and_reordered_attributes(kind):
    html, labels = tagged(3, "npc", "cnp", "nc", "npc", "nc")
    assert read(taught(kind, *IRREGULAR), html) == labels


def test_on_tagged_lists_only_multi_pass_follows_an_unseen_order():
    html, labels = tagged(4, "pcn", "npc", "cpn")
    assert read(taught("softmealy-multi", *IRREGULAR), html) == labels
    assert read(taught("softmealy", *IRREGULAR), html) != labels


def table(seed):
    rng = random.Random(seed)
    rows = [{key: rng.randint(10, 9999) for key in "abcdefgh"} for _ in range(4)]
    cells = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row.values()) + "</tr>" for row in rows)
    return f"<table>{cells}</table>", {"rows": [{key: str(cell) for key, cell in row.items()} for row in rows]}


def test_on_wide_tables_only_single_pass_tells_the_columns_apart():
    html, labels = table(3)
    assert read(taught("softmealy", table(1), table(2)), html) == labels
    assert read(taught("softmealy-multi", table(1), table(2)), html) != labels


def test_stalker_counts_its_way_to_a_column():
    html, labels = table(3)
    assert read(taught("stalker", table(1), table(2)), html) == labels


def test_stalker_learns_a_disjunct_for_each_format():
    def page(code, bold):
        area = f"<b>{code}</b>" if bold else f"({code})"
        return f"<p>Open 24 hours, 7 days. Phone 1-{area}-555-1234</p>", {"area": code}

    wrapper = taught("stalker", page("310", True), page("818", False), page("213", True), page("415", False))
    assert 'SkipUntil("</b>")  or  SkipUntil(")")' in wrapper.describe()
    assert [read(wrapper, page("999", bold)[0]) for bold in (True, False)] == [{"area": "999"}] * 2


def test_wien_reads_an_empty_cell_as_null():
    def page(*rows):
        html = "".join(f"<li><b>{a}</b><i>{b or ''}</i><u>{c}</u></li>" for a, b, c in rows)
        return html, {"rows": [dict(zip("abc", row, strict=True)) for row in rows]}

    html, labels = page(("Gus", None, "Hal"), ("Ivy", "Jo", "Kim"))
    assert read(taught("lr", page(("Ada", "Bob", "Cy"), ("Dee", None, "Eve"), ("Fay", "Lee", "Oz"))), html) == labels


@pytest.mark.parametrize(("error", "pages"), [(0.1, 72), (0.05, 173), (0.01, 1195)])
def test_the_pac_bound_of_the_published_case(error, pages):
    assert pages_needed(4, 5, error=error, risk=error) == pages


def test_the_pac_bound_refuses_a_goal_that_no_number_of_pages_reaches():
    with pytest.raises(UsageError, match="The bound needs"):
        pages_needed(4, 5, error=0)


@pytest.mark.parametrize("kind", ["wien", "stalker", "softmealy", "softmealy-multi", "dom"])
def test_an_index_of_the_names_and_equal_numbers_do_not_mislead(kind):
    def page(*rows):
        index = "".join(f"<a>{name}</a> " for name, _, _ in rows)
        lines = "".join(f"<b>{won}</b> <i>{lost}</i> <u>{name}</u><br>" for name, won, lost in rows)
        labels = [{"name": name, "lost": str(lost), "won": str(won)} for name, won, lost in rows]
        return f"<h1>Page 1 of 3</h1><nav>{index}</nav><div>{lines}</div>", {"teams": labels}

    wrapper = taught(kind, page(("Ada", 3, 1), ("Bob", 1, 4), ("Cy", 4, 3), ("Dee", 4, 4), ("Eve", 1, 1)))
    html, labels = page(("Fay", 2, 7), ("Gus", 7, 7), ("Hal", 5, 2))
    assert read(wrapper, html) == labels


def test_a_wien_delimiter_may_end_inside_a_tag():
    def page(tag, name):
        return f"<p><{tag} class=name>{name}</{tag}> sold</p>", {"name": name}

    assert read(taught("lr", page("span", "Ada"), page("s", "Bob")), page("s", "Cy")[0]) == {"name": "Cy"}
