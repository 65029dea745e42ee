import os
import subprocess
import sys

COMMAND_THEN_NUMPY = """
import contextlib, sys, threadpoolctl
from emodels_pipeline.apps.cli import main
sys.argv[1:] = ["--version"]
with contextlib.suppress(SystemExit):
    main()
import numpy
print([pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["num_threads"] > 1])
"""


def test_a_command_gives_numpy_one_thread():
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    output = subprocess.check_output([sys.executable, "-c", COMMAND_THEN_NUMPY], env=environment, text=True)
    assert output.splitlines()[-1] == "[]"
