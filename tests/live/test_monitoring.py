"""The Prometheus rules and the systemd unit, each checked by its own tool."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.served import Server
from tests.live.calls import steady

FOLDER = Path(__file__).parents[2] / "examples" / "operating"


def run(program, *arguments, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=120, **options)
    return done.returncode, done.stdout + done.stderr


def pace(campaign, spend, projected, running=1):
    gauges = {
        "budget": 100,
        "expected_spend": 50,
        "paced_spend": spend,
        "projected_spend": projected,
        "running": running,
    }
    return {f'bidwell_campaign_{name}{{campaign="{campaign}",': f"{n}+0x288" for name, n in gauges.items()}


def funnel(campaign, **stages):
    """Each stage's count in ten minutes, for two days; or that for 41 hours, and then another."""
    series = {}
    for stage, rates in stages.items():
        before, after = rates if isinstance(rates, tuple) else (rates, rates)
        name = f'bidwell_campaign_funnel_total{{campaign="{campaign}",stage="{stage}",'
        series[name] = f"0+{before}x245 {246 * before}+{after}x42"
    return series


def test_each_rule_fires_for_its_fault_alone(tmp_path):
    series = (
        pace("behind", 20, 40) | pace("on pace", 49, 100)
        | pace("catching up", 20, 100) | pace("paused", 20, 20, 0)
        | funnel("healthy", wins=100, bills=90, conversions=1)
        | funnel("unbilled", wins=100, bills=(90, 0), conversions=(1, 0))
        | funnel("silent", wins=100, bills=90, conversions=(1, 0))
        | funnel("rare", wins=100, bills=90, conversions=(0.1, 0))
        | funnel("untracked", wins=100, bills=90, conversions=0)
        | funnel("stopped", wins=(100, 0), bills=(90, 0), conversions=(1, 0))
        | {
            'bidwell_campaign_overspend{campaign="healthy",': "0+0x288",
            'bidwell_campaign_overspend{campaign="over",': "1+0x288",
            'bidwell_alerts{kind="clock",subject="x",': "3+0x288",
        }
    )  # fmt: skip
    # Both servers report the store's figures, and only the second is in trouble of its own.
    inputs = {f'{name}instance="{server}"}}': values for name, values in series.items() for server in "ab"}
    for name, well in (("bidwell_reload_refused{", 0), ("bidwell_store_up{", 1), ('up{job="bidwell",', 1)):
        inputs |= {f'{name}instance="a"}}': f"{well}+0x288", f'{name}instance="b"}}': f"{1 - well}+0x288"}
    firing = [
        'alertname="BidwellUnderDelivery",campaign="behind"',
        'alertname="BidwellWinsWithoutBills",campaign="unbilled"',
        'alertname="BidwellSilentConversions",campaign="silent"',
        'alertname="BidwellOverspend",campaign="over"',
        'alertname="BidwellAlert"',
        *(f'alertname="Bidwell{name}",instance="b"' for name in ("ReloadRefused", "StoreDown", "Down")),
    ]
    check = {
        "expr": 'count by (alertname, campaign, instance) (ALERTS{alertstate="firing"})',
        "eval_time": "48h",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in firing],
    }
    test = {
        "interval": "10m",
        "input_series": [{"series": name, "values": values} for name, values in inputs.items()],
        "promql_expr_test": [check],
    }
    document = {"rule_files": [str(FOLDER / "alerts.yml")], "evaluation_interval": "10m", "tests": [test]}
    (tmp_path / "test.yml").write_text(json.dumps(document))
    code, said = run("promtool", "test", "rules", tmp_path / "test.yml")
    assert code == 0, said


def test_the_server_has_every_metric_that_the_rules_use(tmp_path):
    with Server(tmp_path, [steady('say "hi"\\', 2.0, domains=[])]) as server:
        metrics = server.http.get("/metrics").text
    rules = (FOLDER / "alerts.yml").read_text()
    assert set(re.findall(r"bidwell_\w+", rules)) <= set(re.findall(r"# TYPE (\w+)", metrics))
    assert set(re.findall(r'stage="\w+"', rules)) <= set(re.findall(r'stage="\w+"', metrics))
    assert run("promtool", "check", "metrics", input=metrics) == (0, "")


def test_systemd_takes_the_unit(tmp_path):
    unit = tmp_path / "bidwell.service"
    unit.write_text((FOLDER / unit.name).read_text().replace("/opt/bidwell", sys.prefix))
    code, said = run("systemd-analyze", "verify", "--man=no", unit)
    assert code == 0 and "bidwell.service" not in said, said
