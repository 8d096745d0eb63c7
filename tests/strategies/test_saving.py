import pytest

from bidwell import Bidder, InputError, Pacer
from bidwell.markets.simulated import display_market
from bidwell.strategies import saving
from bidwell.strategies.registry import BUILT_IN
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
