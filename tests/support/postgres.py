"""A real PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import program
from tests.support.slurm_lab import free_port
from tests.support.studies import wait_for


@contextmanager
def running_postgres(password):
    """Gives its URL."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    initdb, server, is_ready = (program(name, *folders) for name in ("initdb", "postgres", "pg_isready"))
    owner, port = {"user": "nobody"} if os.geteuid() == 0 else {}, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if owner:
            shutil.chown(folder, "nobody")
        login = ["--username=me", f"--pwfile={folder}/password", "--auth=md5", "--no-sync"]
        subprocess.run([initdb, *login, f"{folder}/data"], check=True, capture_output=True, **owner)
        address = ["-h", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen([server, "-D", f"{folder}/data", *address, "-k", ""], **owner) as process:
            try:
                wait_for(lambda: not subprocess.run([is_ready, *address]).returncode)
                yield f"postgresql://me:{password}@127.0.0.1:{port}/postgres"
            finally:
                process.terminate()


def execute(url, statements):
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(statements)
