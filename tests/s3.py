"""A real S3 server on loopback: rclone 1.65 or later, which keeps each bucket in a folder."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import fsspec
import pytest


@contextmanager
def s3_server(folder):
    """Serve `folder`, and point this process and its children at it."""
    if not shutil.which("rclone"):
        pytest.skip("rclone is not installed")
    options = ["--addr=127.0.0.1:0", "--auth-key=tester,password", "--dir-cache-time=0", f"--config={folder}/.none"]
    command = ["rclone", "serve", "s3", folder, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, pytest.MonkeyPatch.context() as patch:
        try:
            address = next(filter(None, (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)))[0]
            variables = {"ENDPOINT_URL": address, "ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": "password"}
            for name, value in (variables | {"EC2_METADATA_DISABLED": "true"}).items():
                patch.setenv(f"AWS_{name}", value)
            fsspec.get_filesystem_class("s3").clear_instance_cache()
            yield server
        finally:
            server.kill()
