import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from benchmarks.served import free_port, wait_for


class Postgres:
    """A PostgreSQL server of the test's own, on loopback."""

    def __init__(self, programs, folder):
        self.programs, self.folder, self.port = programs, folder, free_port()
        self.url = f"postgresql://bidwell@127.0.0.1:{self.port}/postgres"
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self._run("initdb", "--username=bidwell", "--auth=trust", "--no-sync", "--encoding=UTF8")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "--options", options, "--log", f"{self.folder}/log")

    def crash(self, check=True):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate", check=check)

    def _run(self, program, *arguments, check=True):
        command = [self.programs / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)


@pytest.fixture
def postgres():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(initdb).parent, folder)
        server.start()
        yield server
        server.crash(check=False)


@pytest.fixture
def pgbouncer(postgres):
    """The URL of a pooler in front of `postgres`, which hands out a session for each transaction."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed")
    port = free_port()
    settings = Path(postgres.folder, "pgbouncer.ini")
    settings.write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={postgres.port} user=bidwell\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nmin_pool_size = 3\nserver_round_robin = 1\n"
    )
    with subprocess.Popen([program, "--quiet", settings], user=postgres.user) as process:
        wait_for(lambda: listens(port))
        yield f"postgresql://bidwell@127.0.0.1:{port}/postgres"
        process.kill()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/bidwell.db"
    return request.getfixturevalue("postgres").url
