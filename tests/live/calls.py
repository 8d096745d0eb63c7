"""What an exchange sends."""

import re

from benchmarks.served import campaign

QUICK = {"win_seconds": 2.0, "bill_seconds": 4.0, "retry_seconds": 0.5}
# From Google's guide to decrypting prices.
GOOGLE_KEYS = {
    "encryption_key": "skU7Ax_NL5pPAFyKdkfZjZz2-VhIN8bjj1rVFOaJ_5o=",
    "integrity_key": "arO23ykdNqUQ5LEoQ0FVmPkBd7xB5CO89PDZlSjpFxo=",
}
VAST = '<VAST version="3.0"><Ad><InLine><AdSystem>a</AdSystem><Creatives/></InLine></Ad></VAST>'
VIDEO = {"id": "film", "type": "video", "duration": 15, "adm": VAST, "adomain": ["example.com"]}


def steady(name, cpm, **settings):
    """A campaign that always bids `cpm`, on the site of its own name."""
    usual = {"value_cpm": cpm, "strategy": "linear:multiplier=1", "domains": [f"{name}.example"]}
    return campaign(name, **usual | settings)


def imp(number=1, **fields):
    return {"id": str(number), "banner": {"w": 300, "h": 250}} | fields


def request(site, /, *imps, **fields):
    return {"id": "r", "imp": list(imps or [imp()]), "site": {"domain": f"{site}.example"}} | fields


def bids(server, site, /, *imps, path="/openrtb", **fields):
    response = server.http.post(path, json=request(site, *imps, **fields))
    assert response.status_code in (200, 204)
    return response.json()["seatbid"][0]["bid"] if response.content else []


def many_bids(server, site, count, **fields):
    """Ask until there are `count` bids: a lease may need a turn to grow."""
    placed = []
    while len(placed) < count:
        placed += bids(server, site, *map(imp, range(min(count - len(placed), 100))), **fields)
    return placed


def filled(url, **macros):
    return re.sub(r"\$\{AUCTION_(\w+)\}", lambda macro: str(macros.get(macro[1].lower(), "")), url)


def notify(server, url, **macros):
    assert server.http.get(filled(url, **macros)).status_code == 204


def no_bids(server, reason):
    return server.metric(f'no_bids_total{{reason="{reason}"}}')
