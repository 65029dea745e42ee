"""The process in which a spider's code runs on stored pages. Its job is on stdin, and its answer ends stdout."""

import json
import sys

from emodels_pipeline.crawling.repair.mending import mend

if __name__ == "__main__":
    repair = mend(**json.load(sys.stdin))
    print(f"\n{json.dumps(repair.model_dump(mode='json') | {'files': repair.files})}")
