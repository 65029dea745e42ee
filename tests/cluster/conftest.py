"""Real servers on loopback, each with a free port and a folder of its own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import trustme

from tests.faults.victims import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command, is_ready, **options):
    process = psutil.Popen(list(map(str, command)), **options)
    try:
        wait_until(lambda: process.poll() is not None or is_ready())
        assert process.poll() is None, f"{command[0]} did not start."
        yield
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family[:1]:
            member.terminate()
        for member in psutil.wait_procs(family, timeout=10)[1]:
            member.kill()


@pytest.fixture(scope="session")
def redis(tmp_path_factory):
    """It speaks only TLS, with a certificate for 127.0.0.1 from an authority that its address names."""
    folder, port, authority = tmp_path_factory.mktemp("redis"), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
    command = ["redis-server", "--bind", "127.0.0.1", "--port", 0, "--save", "", "--loglevel", "warning"]
    tls = ["--tls-port", port, "--tls-cert-file", "own.pem", "--tls-key-file", "own.pem", "--tls-auth-clients", "no"]
    with serving([*command, *tls], lambda: is_listening(port), cwd=folder):
        yield f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={folder}/ca.pem"


@pytest.fixture(scope="session")
def postgres():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    assert programs, "Install Debian's postgresql."
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folders.
    user, port = "postgres" if os.getuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.chown(folder, user or os.getuid())
        options = {"user": user, "cwd": folder}
        setup = ["--username=emodels", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", folder]
        subprocess.run([programs / "initdb", *setup], check=True, **options)
        command = [programs / "postgres", "-D", folder, "-k", folder, "-h", "127.0.0.1", "-p", port, "-F"]
        ask = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "emodels", "-d", "postgres"]
        with serving(command, lambda: subprocess.run(ask, check=False).returncode == 0, **options):
            yield f"postgresql+psycopg2://emodels@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="session")
def mlflow(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    stores = ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--artifacts-destination", folder / "artifacts"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving([*command, *stores], lambda: is_listening(port), cwd=folder, env=environment):
        yield f"http://127.0.0.1:{port}"
