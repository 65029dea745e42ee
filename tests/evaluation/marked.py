from emodels_pipeline.document import Document, Evidence, LabelledPage, Page, Result
from emodels_pipeline.fields.field import Field
from emodels_pipeline.models.evaluation.marking import ParsedPage, mark_result


def marked_page(html, labels, guesses, *, url="https://shop.test/1", types=None):
    """Mark given answers. A field's guess is `(text, confidence)`, or a list of these."""
    page = Page.from_html(html, url)
    document = Document(page)

    def evidence(text, confidence):
        start = document.text.find(text)
        if start < 0:
            return Evidence(text, confidence, "model", path="meta/title")
        return Evidence(text, confidence, "model", *document.span(start, start + len(text)))

    item, proofs = {}, {}
    for name, guess in guesses.items():
        is_list = isinstance(guess, list)
        item[name] = [text for text, _ in guess] if is_list else guess[0]
        proofs[name] = [evidence(*part) for part in guess] if is_list else evidence(*guess)
    fields = dict.fromkeys([*labels, *guesses], Field()) | (types or {})
    return mark_result(ParsedPage(LabelledPage(page, labels), document), Result(url, item, proofs), fields)
