"""What an exchange sends."""

import copy
import re
import time

from benchmarks.served import BANNER, campaign

QUICK = {"win_seconds": 2.0, "bill_seconds": 4.0, "retry_seconds": 0.5}
# From Google's guide to decrypting prices.
GOOGLE_KEYS = {
    "encryption_key": "skU7Ax_NL5pPAFyKdkfZjZz2-VhIN8bjj1rVFOaJ_5o=",
    "integrity_key": "arO23ykdNqUQ5LEoQ0FVmPkBd7xB5CO89PDZlSjpFxo=",
}
VAST = '<VAST version="3.0"><Ad><InLine><AdSystem>a</AdSystem><Creatives/></InLine></Ad></VAST>'
VIDEO = {"id": "film", "type": "video", "duration": 15, "adm": VAST, "adomain": ["example.com"]}
AD = BANNER | {
    "adm": "<a href='${BIDWELL_CLICK_URL}'>Shoes</a>",
    "landing_url": "https://shop.example/a?b=1#c",
}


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


def click_url(bid):
    return re.search("href='(.*?)'", bid["adm"])[1]


NUMBERS = [-1, 0, 3, 1e-300, 1e-6, 1e6, 1e15, 1e308, 10**30]
ODD = [*NUMBERS, None, True, "", "nan", "inf", "1e9", "\x00'\"<", "é" * 999, [], [None], {}]


def mutated(rng, document):
    document = part = copy.deepcopy(document)
    while True:
        key = rng.choice(list(part) if isinstance(part, dict) else range(len(part)))
        if not (part[key] and isinstance(part[key], dict | list)) or rng.random() < 0.1:
            part[key] = rng.choice(ODD)
            return document
        part = part[key]


def zone_at_noon():
    return f"Etc/GMT{time.gmtime().tm_hour - 12:+d}"
