"""The process in which a spider's code runs on stored pages. It reads its job on stdin, and answers on stdout."""

import json
import os
import sys

from emodels_pipeline.crawling.repair.mending import mend
from emodels_pipeline.store.spider_history import SpiderSamples, SpiderState


def main() -> None:
    job = json.load(sys.stdin)
    state, samples = SpiderState.of(job["source"]), SpiderSamples.of(job["source"])
    assert state
    assert samples
    with os.fdopen(os.dup(1), "w") as answer:
        # What a spider prints is not part of the answer.
        os.dup2(2, 1)
        repair = mend(state, samples, job["arguments"], job["models"])
        json.dump({**repair.model_dump(mode="json"), "files": repair.files}, answer)


if __name__ == "__main__":
    main()
