"""Keeping what campaigns have learned in the store, so that it survives a restart."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bidwell.live.bidding.campaign import Campaign, method_of
from bidwell.live.bidding.learner import Learner
from bidwell.live.settings import CampaignSettings, Settings
from bidwell.live.store.store import Store
from bidwell.logs.censored import auction_rule, with_modelled_prices
from bidwell.logs.history import histories
from bidwell.logs.log import Log
from bidwell.logs.reader import Layout, open_log
from bidwell.problem.errors import InputError

SAVE_SECONDS = 3.0  # At least, between saves of one campaign: its bids wait while it is copied.

log = logging.getLogger("bidwell")


def restore(store: Store, settings: Settings, new: Sequence[CampaignSettings]) -> dict[str, Campaign]:
    """Campaigns that know what was saved of them, or else what their history teaches."""
    campaigns, now = {each.id: Campaign(each) for each in new}, time.time()
    saved, afresh = store.load_learners(list(campaigns)), defaultdict(list)
    for each in new:
        if each.id in saved and saved[each.id].strategy == method_of(each):
            with _or_learn_afresh(f"Campaign {each.id!r}"):
                campaigns[each.id].learner = Learner(each, now, saved[each.id].state)
        if each.history and now < each.ends and not campaigns[each.id].learner:
            afresh[each.history].append(campaigns[each.id])
    for path, learners in afresh.items():
        with _or_learn_afresh(f"The campaigns with the history {path}"):
            _study(open_log(path, Layout(), "history"), learners, settings, now)
    return campaigns


def _study(past: Log, campaigns: list[Campaign], settings: Settings, now: float) -> None:
    def rule_of(history: Log) -> str:
        return "first" if auction_rule(history, None) == "first" else settings.exchange.auction

    pasts, notes = histories(past, [each.id for each in campaigns], rule_of(past))
    for note in notes:
        log.warning(note)
    for each in campaigns:
        if each.id in pasts:
            rule = rule_of(pasts[each.id])
            own = with_modelled_prices(pasts[each.id], rule).in_memory()
            share = own.take(slice(None, None, settings.workers))  # As much as one worker will see.
            each.learner = Learner(each.settings, max(now, each.settings.starts), history=share, auction=rule)


@contextmanager
def _or_learn_afresh(who: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("%s will learn afresh: %s", who, error)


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
