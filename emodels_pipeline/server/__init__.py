"""The AutoExtract protocol over HTTP."""

from emodels_pipeline.server.listen import serve as serve
