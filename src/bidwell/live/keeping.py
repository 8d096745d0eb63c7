"""Keeping what campaigns have learned in the store, so that it survives a restart."""

import logging
import time
from collections.abc import Sequence

from bidwell.live.bidding.campaign import Campaign, method_of
from bidwell.live.bidding.learner import Learner
from bidwell.live.settings import CampaignSettings
from bidwell.live.store.store import Store
from bidwell.problem.errors import InputError

SAVE_SECONDS = 3.0  # At least, between saves of one campaign: its bids wait while it is copied.

log = logging.getLogger("bidwell")


def restore(store: Store, settings: Sequence[CampaignSettings]) -> dict[str, Campaign]:
    campaigns = {each.id: Campaign(each) for each in settings}
    for name, row in store.load_learners(list(campaigns)).items():
        campaign = campaigns[name]
        if row.strategy == method_of(campaign.settings):
            try:
                campaign.learner = Learner(campaign.settings, time.time(), row.state)
            except InputError as error:
                log.warning("Campaign %r will learn afresh: %s", name, error)
    return campaigns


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
