"""The main commands run with the lowest version of each library that pyproject.toml allows."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks.served import Server, campaign, with_api
from tests.planning import advice_accounts

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).parent / "uv"
LOG, REPORT = ROOT / "examples/auctions.csv", ROOT / "examples/report.csv"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Only releases with a wheel for this Python count, as no user would compile the others."""
    folder = tmp_path_factory.mktemp("lowest")
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    lowest = ["--resolution=lowest-direct", "--only-binary=:all:", "--all-extras", "-r", "pyproject.toml"]
    for wanted in (lowest, ["--no-deps", "."]):
        subprocess.run([UV, "pip", "install", "--quiet", "--python", folder, *wanted], check=True, cwd=ROOT)
    return folder


@pytest.fixture
def run(environment, command, monkeypatch):
    """From here on, every helper that starts `bidwell` finds that environment's."""
    monkeypatch.setattr(sys, "executable", str(environment / "bin/python"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(environment / "kernels"))

    def run(*arguments):
        done = command(*arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_help_backtest_and_sweep(run):
    assert "backtest" in run("--help")
    assert "--budget" in run("backtest", "--help")
    limits = ("--budget=3", "--min-roi=3", "--strategy=frontier")
    (result,) = run("backtest", LOG, *limits, "--report=backtest.html", "--json")["strategies"]
    assert result["share_of_optimum"] > 0.9
    assert "2 runs" in run("sweep", LOG, *limits, "--seeds=2")


def test_plan_and_app(run, tmp_path):
    assert "set budget" in run("plan", REPORT, "--budget=500", "--out=plan.xlsx", "--report=plan.html")
    advice_accounts.campaign("A", 4).write_excel(tmp_path / "report.xlsx")
    assert run("plan", "report.xlsx", "--budget=500", "--json")["gain"]["revenue"] > 0
    program = [Path(sys.executable).parent / "bidwell", "app", "--no-browser"]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as app:
        try:
            with httpx.Client(
                base_url=app.stdout.readline().split()[-1], timeout=120, trust_env=False
            ) as http:
                key = http.post("/accounts", files={"files": ("report.csv", REPORT.read_bytes())}).json()[
                    "key"
                ]
                assert "Shopping" in http.post(f"/accounts/{key}/plan", json={"budget": 500}).json()["html"]
        finally:
            app.terminate()


def test_serve_exchange_and_report(run, tmp_path):
    with Server(tmp_path, [campaign("shoes", budget=1000.0)], **with_api()) as server:
        run("exchange", server.config, "--auctions=300", "--seconds=1")
        assert "shoes" in run("status", server.config)
        assert "Impressions" in run("report", server.config)
        assert server.stop() == 0
    assert "Traceback" not in server.log
