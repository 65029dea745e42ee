import pytest

from emodels_pipeline.apps.web.listing import TableQuery
from emodels_pipeline.extraction.corrections.items import ItemRow


@pytest.mark.parametrize(
    "ordered",
    [
        ["-$20.00", "$3.01", "$25", "$1,874.15"],
        ["9,50 €", "120,00 €", "1.299,00 €", "On request"],
        ["-1.5", "0", "4.667", "12"],
        [0, 4.5, 11],
        ["KT-9", "kt-10", "LM-1"],
        ["2023-12-31", "2024-01-05", "2024-10-01"],
        ["31 December 2023", "5 January 2024", "1 October 2024"],
    ],
)
@pytest.mark.parametrize("descending", [False, True])
def test_a_column_is_sorted_by_what_it_means_with_empty_cells_last(ordered, descending):
    cells = [None, *ordered[1:], ordered[0]]
    rows = [ItemRow(str(index), "", "", "", {"cell": cell}) for index, cell in enumerate(cells)]
    found = TableQuery(sort="cell", descending=descending).of(rows)
    assert [row.values["cell"] for row in found] == [*(ordered[::-1] if descending else ordered), None]
