"""One service over HTTP, in AutoExtract's protocol and in the Zyte API's."""

from emodels_pipeline.apps.server.listen import serve as serve
