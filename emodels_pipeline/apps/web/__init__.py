"""The web app. `emodels review` shows all of it but the page to try an extractor on, and `emodels serve` only that."""
