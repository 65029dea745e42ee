from tests.models.lists.pages import TEAS, framed, records, slug


def test_headers_name_the_columns_and_merged_cells_fill_what_they_cover():
    table = """<table>
      <thead><tr><th rowspan="2">Country</th><th rowspan="2">City</th><th colspan="2">Rain</th></tr>
             <tr><th>May</th><th>June</th></tr></thead>
      <tbody><tr><td rowspan="2">Norway</td><td>Oslo</td><td>53</td><td>65</td></tr>
             <tr><td>Bergen</td><td colspan="2">120</td></tr>
             <tr><td colspan="4">Advertisement</td></tr>
             <tr><th>Spain</th><td>Madrid</td><td></td><td>21</td></tr></tbody>
      <tfoot><tr><td>Total</td><td></td><td>173</td><td>206</td></tr></tfoot></table>"""
    assert records(framed(table)) == [
        {"Country": "Norway", "City": "Oslo", "Rain May": "53", "Rain June": "65"},
        {"Country": "Norway", "City": "Bergen", "Rain May": "120", "Rain June": "120"},
        {"Country": "Spain", "City": "Madrid", "Rain May": None, "Rain June": "21"},
    ]
    assert records(framed(table), "country,rain_june:number")[1] == {"country": "Norway", "rain_june": "120"}


def test_repeated_headers_are_no_rows_and_equal_ones_lose_no_column():
    head = "<tr><th>Team</th><th>Goals</th><th>Goals</th></tr>"
    rows = ["<tr><td>Ajax</td><td>1</td><td>2</td></tr>", "<tr><td>PSV</td><td>3</td><td>4</td></tr>"]
    table = f"<table>{head}{head.join(rows)}</table>"
    assert records(table) == [
        {"Team": "Ajax", "Goals": "1", "Goals_2": "2"},
        {"Team": "PSV", "Goals": "3", "Goals_2": "4"},
    ]


def test_a_table_of_links_has_names_urls_and_prices_too():
    rows = "".join(f'<tr><td><a href="/p/{slug(n)}">{n}</a></td><td>India</td><td>£{p}</td></tr>' for n, p in TEAS)
    table = f"<table><tr><th>Name</th><th>Origin</th><th>Price</th></tr>{rows}</table>"
    first = {"name": "Assam Gold", "url": "https://shop.test/p/assam-gold", "price": "4.20", "Origin": "India"}
    assert records(framed(table))[0] == first


def test_absurd_spans_cost_nothing():
    rows = '<tr><td rowspan="999999999">x</td><td colspan="999999999">y</td></tr><tr><td colspan="-1">z</td></tr>'
    assert [row["A"] for row in records(f"<table><tr><th>A</th><th>B</th></tr>{rows}</table>")] == ["x", "x"]


def test_a_cells_text_is_what_a_reader_sees():
    rows = "".join(
        f'<tr><td><span style="display:none">{name[::-1]} !</span>{name}<sup><a href="#note">[1]</a></sup></td>'
        f"<td>{number}.5×10<sup>9</sup></td><td>1500<br><i>1900</i></td><td>${number + 1}<sup>99</sup></td></tr>"
        for number, (name, _) in enumerate(TEAS)
    )
    table = framed(f"<table><tr><th>Tea</th><th>Leaves</th><th>Height</th><th>Cost</th></tr>{rows}</table>")
    assert records(table)[0] == {"Tea": "Assam Gold", "Leaves": "0.5×10⁹", "Height": "1500 1900", "Cost": "$1⁹⁹"}
    assert records(table, "tea,cost:price")[0] == {"tea": "Assam Gold", "cost": "1.99"}
