"""The Zyte API's protocol: one object in, one object out."""

from emodels_pipeline.apps.server.zyte.protocol import answer as answer
from emodels_pipeline.apps.server.zyte.protocol import failure_body as failure_body
from emodels_pipeline.apps.server.zyte.protocol import problem_body as problem_body
