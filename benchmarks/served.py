"""A real `bidwell serve` process in a scratch folder, for tests and benchmarks."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import tomli_w

from bidwell.live.console.catalog import Catalog
from bidwell.live.settings import read_settings
from bidwell.live.status import read_alerts, read_status
from bidwell.live.store.store import Store

BANNER = {
    "id": "blue",
    "w": 300,
    "h": 250,
    "adm": "<img src='https://example.com/blue.png'>",
    "adomain": ["example.com"],
}


def campaign(name, **settings):
    """A campaign's settings, for a day from now. A setting of None is left out."""
    usual = {"id": name, "budget": 100.0, "end": time.time() + 86_400, "value_cpm": 6.0, "creative": [BANNER]}
    return {key: value for key, value in (usual | settings).items() if value is not None}


def free_port():
    """A port stays free until its server has started, so parallel test workers take different ones."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port // 2 % workers == worker:  # Linux offers only odd ports.
            return port


def with_api():
    return {"api_port": free_port(), "api_tokens": {"ann": "the-token-of-ann", "bob": "the-token-of-bob"}}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


class Server:
    def __init__(self, folder, campaigns, **settings):
        self.folder, self.port = Path(folder), free_port()
        self.config, self.url = self.folder / f"{self.port}.toml", f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self.settings = {"port": self.port}
        self.write(campaign=campaigns, **settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            self.kill()
        self.http.close()

    def write(self, **settings):
        self.settings |= settings
        self.config.write_text(tomli_w.dumps(self.settings))

    def start(self, *options, **how):
        """`how` goes to Popen."""
        program = Path(sys.executable).parent / "bidwell"
        with self.config.with_suffix(".log").open("a") as log:
            self.process = subprocess.Popen(
                [program, "serve", self.config, *options], stderr=log, process_group=0, **how
            )
        wait_for(lambda: self.process.poll() is not None or self.health() == 200, seconds=400)
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        """kill -9, of every worker."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def health(self):
        with suppress(httpx.TransportError):
            return self.http.get("/healthz").status_code

    @property
    def log(self):
        return self.config.with_suffix(".log").read_text()

    def standing(self, name):
        settings = read_settings(self.config)
        with closing(Store(settings.store)) as store:
            settings = Catalog(store, settings).refresh().settings
            return next(each for each in read_status(settings, store, time.time()) if each.id == name)

    def alerts(self, subject=None):
        """Messages by kind."""
        with closing(Store(read_settings(self.config).store)) as store:
            return {each.kind: each.message for each in read_alerts(store) if subject in (None, each.subject)}

    def api(self, method, path, body=None, revision=None, token=None):
        """A call to the API, with the first of `api_tokens`."""
        headers = {"authorization": f"Bearer {token or next(iter(self.settings['api_tokens'].values()))}"}
        headers |= {} if revision is None else {"if-match": str(revision)}
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        url = f"http://127.0.0.1:{self.settings['api_port']}{path}"
        return self.http.request(method, url, content=content, headers=headers)

    def reload(self, said):
        """SIGHUP, until the log says so."""
        before = self.log.count(said)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.log.count(said) > before)

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"bidwell_{name} "))
