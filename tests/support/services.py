"""Throwaway Postgres, PgBouncer and Redis servers on loopback. They keep their port across a restart."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import textwrap
import uuid
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.loopback import self_signed
from tests.support.processes import Process, free_port
from tests.support.programs import program, tools_bin


class _Service:
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="podfit-service-"))
        self._process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        raise NotImplementedError

    def stop(self):
        if self._process:
            self._process.stop(self.stop_signal)

    def restart(self):
        self.stop()
        self.start()


class Redis(_Service):
    """Persists nothing, so a restart loses every queued task."""

    flags = ()

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", self.port, "--save", "", *self.flags]
        self._process = Process(command, self.folder / "log", cwd=self.folder)
        with redis.Redis.from_url(self.url) as client:
            self._process.wait_until(client.ping, ignoring=redis.ConnectionError)


class TlsRedis(Redis):
    """Also speaks TLS on `tls_port`, with a self-signed certificate for localhost."""

    def __init__(self):
        super().__init__()
        self.tls_port = free_port()
        self.certificate = self_signed(self.folder / "redis.pem")
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", self.certificate]
        self.flags = ["--tls-port", self.tls_port, "--tls-auth-clients", "no", *files]


class PgBouncer(_Service):
    """In transaction mode, and at its hardest: a client's next transaction gets another of the server's connections."""

    def __init__(self, postgres, pool_size):
        super().__init__()
        self._postgres, self._pool_size = postgres, pool_size

    def in_front_of(self, database_url):
        return database_url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def start(self):
        settings = f"""
            [databases]
            * = host=127.0.0.1 port={self._postgres.port} user=podfit
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {self.port}
            unix_socket_dir =
            auth_type = any
            pool_mode = transaction
            default_pool_size = {self._pool_size}
            server_round_robin = 1
        """
        (self.folder / "pgbouncer.ini").write_text(textwrap.dedent(settings))
        self.folder.chmod(0o755)
        # Debian puts it where only root's PATH looks.
        command = [shutil.which("pgbouncer", path="/usr/sbin") or program("pgbouncer"), "pgbouncer.ini"]
        self._process = Process(command, self.folder / "log", cwd=self.folder, **_unprivileged_account())
        url = self.in_front_of(self._postgres.url)
        self._process.wait_until(lambda: psycopg.connect(url), ignoring=psycopg.OperationalError).close()


class Postgres(_Service):
    """Keeps its data across a restart."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, fsync="off"):
        super().__init__()
        self._fsync = fsync

    @property
    def url(self):
        return self._url_of("postgres")

    def create_database(self):
        """The DATABASE_URL of a new, empty database."""
        name = f"podfit_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url_of(name)

    def start(self):
        account = _unprivileged_account()
        programs = _postgres_bin(account)
        data = self.folder / "data"
        if not data.exists():
            if account:
                os.chown(self.folder, account["user"], account["group"])
            initdb = [
                programs / "initdb",
                "--username=podfit",
                "--auth=trust",
                "--no-sync",
                "--no-locale",
                "-E",
                "UTF8",
            ]
            subprocess.run([*initdb, data], cwd=self.folder, stdout=subprocess.DEVNULL, check=True, **account)
        settings = ["--listen_addresses=127.0.0.1", f"--port={self.port}", "--unix_socket_directories="]
        command = [programs / "postgres", "-D", data, *settings, f"--fsync={self._fsync}"]
        self._process = Process(command, self.folder / "log", cwd=self.folder, **account)
        self._process.wait_until(lambda: psycopg.connect(self.url), ignoring=psycopg.OperationalError).close()

    def _url_of(self, database):
        return f"postgres://podfit@127.0.0.1:{self.port}/{database}"


def _unprivileged_account():
    """Popen options that drop root, as which Postgres refuses to run."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _postgres_bin(account):
    """The first installation that the account can reach: a clone in root's home is closed to it."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    for folder in [tools_bin(), *map(Path, os.get_exec_path()), *debian]:
        if (
            subprocess.run(["test", "-x", folder / "initdb", "-a", "-x", folder / "postgres"], **account).returncode
            == 0
        ):
            return folder
    pytest.skip(
        "No postgres that an unprivileged user can run; "
        "run .ci/install-programs with PODFIT_TEST_TOOLS set to a folder that everyone can read"
    )
