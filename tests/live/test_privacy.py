"""Privacy signals, held against strings from the IAB's own encoder."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from bidwell.live.bidding.consent import Consent
from bidwell.live.bidding.features import place_of
from bidwell.live.bidding.openrtb import read_request
from bidwell.live.bidding.privacy import Privacy
from tests.live.calls import ODD, request

VENDOR = 77
PERSON = {
    "user": {"id": "ann", "geo": {"lat": 1.5}, "eids": [{"source": "a", "uids": [{"id": "ann2"}]}]},
    "device": {
        "ip": "192.0.2.7",
        "ua": "Mozilla",
        "os": "iOS",
        "ext": {"ifv": "ann3"},
        "geo": {
            "country": "USA",
            "region": "CA",
            "city": "Fresno",
            "zip": "93650",
            "lat": 36.7,
            "lon": -119.7,
        },
    },
}
US_STATES = "ca va co ut ct fl mt or tx de ia ne nh nj tn mn md in ky ri"


def encoded(cases):
    folder = Path(__file__).parent / "iab"
    if not (shutil.which("node") and (folder / "node_modules").is_dir()):
        pytest.skip("Node and the IAB's encoder are not installed")
    done = subprocess.run(
        ["node", "encode.js"], cwd=folder, input=json.dumps(cases), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def asking(regs=None, user=(), device=()):
    return request("a", regs=regs, user=PERSON["user"] | dict(user), device=PERSON["device"] | dict(device))


def visitor(document, vendor=VENDOR, key=b"key", exchange="x"):
    read = read_request(json.dumps(document).encode())
    return Privacy(key, exchange, vendor).visitor(read, place_of(read).country)


def test_tcf_needs_the_vendor_and_four_purposes_and_no_restriction():
    rng = random.Random(0)
    cases, expected = [], []
    for _ in range(150):
        purposes = [rng.random() < 0.9 for _ in range(24)]
        first = rng.randint(1, 90)
        vendors = rng.choice([rng.sample(range(1, 100), 80), [*range(first, first + 60), 900], [VENDOR], []])
        precise = rng.random() < 0.5
        restriction = rng.randint(1, 7), rng.randint(0, 2), rng.choice([[3], [VENDOR], [76, 77, 78]])
        fields = {
            "PurposeConsents": purposes,
            "SpecialFeatureOptins": [precise] + [not precise] * 11,
            "VendorConsents": vendors,
            "VendorLegitimateInterests": rng.sample(range(1, 200), rng.choice([2, 100])),
            "PublisherRestrictions": [restriction],
        }
        cases.append({"tcfeuv2": fields})
        restricted = restriction[0] <= 4 and restriction[1] != 1 and VENDOR in restriction[2]
        allowed = all(purposes[:4]) and VENDOR in vendors and not restricted
        expected.append(allowed * (Consent.FULL if precise else Consent.IDENTITY))
    assert set(expected) == set(Consent)
    for gpp, consent in zip(encoded(cases), expected, strict=True):
        tcf = gpp.split("~")[1]
        assert visitor(asking({"gpp": gpp, "gpp_sid": [2]})).consent == consent
        assert visitor(asking({"gdpr": 1}, {"consent": tcf})).consent == consent
        assert visitor(asking({"ext": {"gdpr": "1"}}, {"ext": {"consent": tcf}})).consent == consent
        assert not visitor(asking({"gdpr": 1}, {"consent": tcf}), vendor=None).consent
        assert not visitor(asking({"gdpr": 1}, {"consent": tcf.split(".")[0][:-6]})).consent


def test_each_us_section_is_read_for_each_opt_out():
    cases = []
    for section in ("usnat", *(f"us{state}" for state in US_STATES.split())):
        opt_outs = {"usca": ["Sharing"], "usnat": ["Sharing", "TargetedAdvertising"]}
        names = [f"{name}OptOut" for name in ("Sale", *opt_outs.get(section, ["TargetedAdvertising"]))]
        allowing = dict.fromkeys(names, 2) | {f"{name}Notice": 1 for name in names}
        cases += [({section: allowing}, True), *(({section: allowing | {name: 1}}, False) for name in names)]
    fine = {"SaleOptOut": 2}
    cases += [
        ({"usnat": fine | {"Gpc": True}}, False),
        (
            {
                "usin": fine
                | {"SensitiveDataProcessing": [2] * 8, "SensitiveDataConsentSegmentIncluded": True}
            },
            True,
        ),
        ({"uspv1": {"OptOutSale": "Y"}}, False),
        ({"uspv1": {"OptOutSale": "N"}, "usnat": fine, "usca": fine, "ustx": fine}, True),
        ({"uspv1": {"OptOutSale": "N"}, "usnat": fine, "usca": fine, "ustx": {"SaleOptOut": 1}}, False),
    ]
    strings = encoded([case for case, _ in cases])
    for gpp, (case, allowed) in zip(strings, cases, strict=True):
        assert bool(visitor(asking({"gpp": gpp})).id) == allowed, case
    assert visitor(asking({"gpp": strings[-1], "gpp_sid": [8]})).id  # Texas's section does not apply.
    assert not visitor(asking({"gpp": strings[-1], "gpp_sid": [9]})).id  # Virginia's is missing.


@pytest.mark.parametrize(
    "document",
    [
        asking({"coppa": 1}),
        asking({"gdpr": 1}),
        asking({"gdpr": 0, "ext": {"gdpr": True}}),
        asking({"gdpr": 1}, {"consent": "not a string of consent"}),
        asking(None, {"consent": "C"}),
        asking(device={"geo": {"country": "de"}}),
        asking(device={"geo": {"country": "UK"}}),
        asking(device={"geo": {"country": "GER"}}),
        asking(user={"geo": {"country": "DEU"}}),
        asking({"us_privacy": "1YYN"}),
        asking({"ext": {"us_privacy": "garbled"}}),
        asking({"ext": {"gpc": "1"}}),
        asking({"gpp": "garbled"}),
        asking({"gpp_sid": [7]}),
        asking(device={"lmt": 1}),
        asking(device={"dnt": "1"}),
    ],
)
def test_without_consent_nothing_personal_is_left(document):
    found = visitor(document)
    assert (found.id, found.audience_segments()) == (0, [])
    seen = found.redact(json.loads(json.dumps(document)))
    assert "user" not in seen
    assert seen["device"].keys() == {"os", "geo"}
    assert seen["device"]["geo"].keys() <= {"country", "region"}


def test_signals_that_forbid_nothing_leave_the_request_whole():
    for regs in (
        None,
        {"coppa": 0, "gdpr": "0", "us_privacy": "1YNN", "gpp": "", "gpp_sid": [-1]},
        {"ext": []},
    ):
        found = visitor(asking(regs))
        assert found.id
        assert found.redact(asking(regs)) == asking(regs)
    assert visitor(asking({"gdpr": 0}, device={"geo": {"country": "FRA"}})).id


def test_an_id_is_a_keyed_hash_that_only_shared_ids_carry_across_exchanges():
    assert visitor(asking()).id != visitor(asking(), key=b"other").id
    assert visitor(asking()).id != visitor(asking(), exchange="y").id
    assert (
        visitor(asking(device={"ifa": "AB-1"})).id == visitor(asking(device={"ifa": "ab-1"}), exchange="y").id
    )
    assert visitor(asking(device={"ifa": "0000-0000"})).id == visitor(asking()).id


def test_a_pages_address_gives_only_its_host():
    document = request("a", site={"page": "https://ann:secret@www.a.example/ann?u=ann@b.example"})
    assert place_of(read_request(json.dumps(document).encode())).domain == "a.example"


def test_odd_values_make_no_request_invalid():
    for odd in ODD:
        for name in ("coppa", "gdpr", "us_privacy", "gpp", "gpp_sid"):
            assert visitor(asking({name: odd})).id in (0, visitor(asking()).id)
        for name in ("id", "consent", "data", "ext"):
            visitor(asking(user={name: odd}, device={"ifa": odd})).audience_segments()
