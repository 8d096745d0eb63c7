import hashlib

import pytest

from bidwell import Bidder, InputError, Pacer
from bidwell.markets.simulated import display_market
from bidwell.problem.terms import Terms
from bidwell.strategies import saving
from bidwell.strategies.engine.steps import new_flight
from bidwell.strategies.registry import BUILT_IN, NAMED, choose
from tests.helpers import play


@pytest.mark.parametrize("strategy", BUILT_IN)
@pytest.mark.parametrize("auction", ["first", "second"])
def test_a_loaded_bidder_bids_exactly_as_the_original(strategy, auction, tmp_path):
    log = display_market(3000, days=3)
    terms = {"budget": 0.5, "period": "day", "min_roi": 2, "start": log.time[0], "end": log.time[-1]}
    original = Bidder(**terms, auction=auction, strategy=strategy)
    play(original, log.take(slice(0, 1500)))
    open_bid = original.bid(0.01, time=log.time[1500])
    original.save(tmp_path / "bidder")
    loaded = Bidder.load(tmp_path / "bidder")
    assert loaded.open_bids == original.open_bids
    for bidder in (original, loaded):
        if open_bid.price:
            bidder.won(open_bid)
    rest = log.take(slice(1500, None))
    assert (play(loaded, rest) == play(original, rest)).all()
    assert (loaded.spend, loaded.held) == (original.spend, 0)


def test_a_strategy_given_as_an_object_is_saved_with_its_settings():
    loaded = Bidder.from_bytes(
        Bidder(budget=9, horizon=9, strategy=BUILT_IN["linear"](multiplier=0.25)).to_bytes()
    )
    assert loaded.bid(4.0).price == 1


def test_what_cannot_be_loaded_says_why(monkeypatch):
    saved = Bidder(budget=1, horizon=9).to_bytes()
    for data in (
        b"",
        saved[:-40],
        saved[:900] + bytes([saved[900] ^ 255]) + saved[901:],
        Pacer(budget=1, horizon=9).to_bytes(),
    ):
        with pytest.raises(InputError, match="not a saved bidder"):
            Bidder.from_bytes(data)
    monkeypatch.setattr(saving, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="upgrade Bidwell"):
        Bidder.from_bytes(saved)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "bidder").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        Bidder(budget=1, horizon=9).save(tmp_path / "bidder")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "strategy", [BUILT_IN["dual"](shade=False), BUILT_IN["l2fob"](bids=30, eta=None), "pid:guard=budget"]
)
def test_settings_that_shape_the_state_are_saved(strategy):
    original = Bidder(budget=1, horizon=900, auction="first", strategy=strategy)
    play(original, display_market(300))
    loaded = Bidder.from_bytes(Bidder.from_bytes(original.to_bytes()).to_bytes())
    assert (play(loaded, display_market(300, seed=1)) == play(original, display_market(300, seed=1))).all()


def test_a_flight_that_never_ends_can_be_loaded():
    bidder = Bidder(budget=1, period="day", start="2027-01-01", end="9999-12-31")
    assert Bidder.from_bytes(bidder.to_bytes()).terms == bidder.terms


def test_a_bid_and_its_loaded_copy_are_billed_once():
    original = Bidder(budget=10, horizon=10)
    bid = original.bid(1.0)
    loaded = Bidder.from_bytes(original.to_bytes())
    (copy,) = loaded.open_bids
    loaded.won(bid, paid=0.25)
    with pytest.raises(InputError, match="already reported won"):
        loaded.won(copy, paid=0.25)
    assert loaded.spend == 0.25


def test_a_bid_made_after_the_save_frees_no_other_bids_hold():
    original = Bidder(budget=10, horizon=10, strategy="linear:multiplier=1")
    loaded = Bidder.from_bytes(original.to_bytes())
    before_the_crash, after = original.bid(1.0), loaded.bid(6.0)
    loaded.won(before_the_crash, paid=1.0)
    assert (loaded.spend, loaded.held, loaded.open_bids) == (1, 6, [after])


def test_the_saved_layouts_are_those_of_their_format_version():
    """Users' saved bidders hold these records raw: a change needs a new version and a migration."""
    terms = [Terms(budget=1, horizon=9, auction=auction) for auction in ("second", "first")]
    states = [new_flight(terms[0], "on")] + [
        choose(name).start(each) for name in sorted(NAMED) for each in terms
    ]
    digest = hashlib.sha256("".join(map(saving.layout_digest, states)).encode()).hexdigest()[:16]
    assert (saving.FORMAT_VERSION, digest) == (1, "56841ee1a92f8fa7")
