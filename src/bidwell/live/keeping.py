"""Keeping what campaigns have learned in the store, so that it survives a restart."""

import logging
import time
from collections.abc import Sequence
from functools import cache

from bidwell.live.bidding.campaign import Campaign, method_of
from bidwell.live.bidding.learner import Learner
from bidwell.live.settings import CampaignSettings, Settings
from bidwell.live.store.store import Store
from bidwell.logs.censored import auction_rule
from bidwell.logs.log import Log
from bidwell.logs.reader import read_log
from bidwell.problem.errors import InputError

SAVE_SECONDS = 3.0  # At least, between saves of one campaign: its bids wait while it is copied.

log = logging.getLogger("bidwell")


def restore(store: Store, settings: Settings, new: Sequence[CampaignSettings]) -> dict[str, Campaign]:
    """Campaigns that know what was saved of them, or else what their history teaches."""
    campaigns, now = {each.id: Campaign(each) for each in new}, time.time()
    saved, read = store.load_learners(list(campaigns)), cache(_read_history)
    for each in new:
        try:
            if each.id in saved and saved[each.id].strategy == method_of(each):
                campaigns[each.id].learner = Learner(each, now, saved[each.id].state)
            elif each.history and now < each.ends:
                share = _share_of(read(each.history), each.id, settings.workers)
                rule = "first" if auction_rule(share, None) == "first" else settings.exchange.auction
                campaigns[each.id].learner = Learner(each, max(now, each.starts), history=share, auction=rule)
        except InputError as error:
            log.warning("Campaign %r will learn afresh: %s", each.id, error)
    return campaigns


def _read_history(path: str) -> dict[str, Log]:
    history = read_log(path, name="history")
    return history.by_campaign() or {"": history}


def _share_of(histories: dict[str, Log], campaign: str, workers: int) -> Log:
    """As much of a campaign's traffic as one worker will see."""
    if not (history := histories.get(campaign, histories.get(""))):
        raise InputError("its history has a campaign column, but no row with its id")
    return history.take(slice(None, None, workers))


def save(store: Store, campaign: Campaign) -> None:
    if (learner := campaign.learner) and learner.unsaved:
        first, campaign.saved_at = not campaign.saved_at, time.time()
        try:
            store.save_learner(
                campaign.id, method_of(campaign.settings), learner.memory.auctions, learner.to_bytes()
            )
        except InputError as error:
            if first:
                log.warning("What campaign %r has learned is not saved: %s", campaign.id, error)


def save_stalest(store: Store, campaigns: Sequence[Campaign]) -> None:
    unsaved = [each for each in campaigns if each.learner and each.learner.unsaved]
    stalest = min(unsaved, key=lambda each: each.saved_at, default=None)
    if stalest and time.time() >= stalest.saved_at + SAVE_SECONDS:
        save(store, stalest)
