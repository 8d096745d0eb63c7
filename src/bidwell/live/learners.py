"""Saving what campaigns have learned in the store, and restoring it after a restart."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bidwell.live.bidding.auction_log import name_in_log
from bidwell.live.bidding.campaign import Campaign, method_of
from bidwell.live.bidding.learner import Learner
from bidwell.live.clock import uptime
from bidwell.live.ledger.tickets import Features
from bidwell.live.settings import CampaignSettings, Settings
from bidwell.live.store.store import SavedLearner, Store
from bidwell.logs.censored import auction_rule, with_modelled_prices
from bidwell.logs.history import histories
from bidwell.logs.log import Log
from bidwell.logs.reader import Layout, open_log
from bidwell.logs.tables.table import plain
from bidwell.problem.errors import InputError

LEAST_SECONDS_BETWEEN_SAVES = 3.0  # Of one campaign: its bids wait while it is copied.
ROUND_OF_SAVING_SECONDS = 40.0  # In which every campaign is saved, however many there are.
SAVED_TOGETHER = 100

log = logging.getLogger("bidwell")


def restore(
    store: Store, settings: Settings, new: Sequence[CampaignSettings], now: float
) -> dict[str, Campaign]:
    """Campaigns that know what was saved of them, or else what their history teaches."""
    campaigns = {each.id: Campaign(each) for each in new}
    saved = store.load_learners(list(campaigns))
    by_history = defaultdict(list)
    for each in new:
        if each.id in saved and saved[each.id].strategy == method_of(each):
            with _or_learn_afresh(f"Campaign {each.id!r}"):
                campaigns[each.id].learner = Learner(each, now, saved.pop(each.id).state)
        if each.history and now < each.ends and not campaigns[each.id].learner:
            by_history[each.history].append(campaigns[each.id])
    for path, pupils in by_history.items():
        with _or_learn_afresh(f"The campaigns with the history {path}"):
            _study(_open_history(path), pupils, settings, now)
    return campaigns


def save(store: Store, campaigns: Sequence[Campaign]) -> None:
    for first in range(0, len(campaigns), SAVED_TOGETHER):
        copies = [copy for each in campaigns[first : first + SAVED_TOGETHER] if (copy := _copy(each))]
        try:
            store.save_learners(copies) if copies else None
        except InputError as error:
            log.warning("What %d campaigns have learned is not saved: %s", len(copies), error)


def due_for_saving(campaigns: Sequence[Campaign], elapsed_seconds: float) -> list[Campaign]:
    """Those saved longest ago, and enough of them to keep up with the round."""
    saved_before = uptime() - LEAST_SECONDS_BETWEEN_SAVES
    due = [each for each in campaigns if each.learner and each.learner.unsaved]
    due = sorted(
        (each for each in due if each.saved_at_uptime < saved_before), key=lambda each: each.saved_at_uptime
    )
    return due[: math.ceil(len(campaigns) * elapsed_seconds / ROUND_OF_SAVING_SECONDS)]


def _copy(campaign: Campaign) -> SavedLearner | None:
    if not ((learner := campaign.learner) and learner.unsaved):
        return None
    first_try = campaign.saved_at_uptime == -math.inf
    campaign.saved_at_uptime = uptime()
    try:
        return SavedLearner(
            campaign.id, method_of(campaign.settings), learner.memory.auctions, learner.to_bytes()
        )
    except InputError as error:
        if first_try:
            log.warning("What campaign %r has learned is not saved: %s", campaign.id, error)
        return None


def _open_history(path: str) -> Log:
    """With those of the server's features that it has columns for."""
    past = open_log(path, Layout(), "history")
    if not past.valued:
        raise InputError("it has no value column, and the server does not learn values")
    unused = {plain(header) for header in past.reading.unused} if past.reading else set()
    features = [name for name in Features.__struct_fields__ if name in unused]
    return open_log(path, Layout(features=features), "history") if features else past


def _study(past: Log, campaigns: list[Campaign], settings: Settings, now: float) -> None:
    def rule_of(history: Log) -> str:
        return "first" if auction_rule(history, None) == "first" else settings.exchanges[0].auction

    names = {each.id if each.id in past.campaign_names else name_in_log(each.id): each for each in campaigns}
    pasts, notes = histories(past, list(names), rule_of(past))
    for note in notes:
        log.warning(note)
    for name, each in names.items():
        if name in pasts:
            rule = rule_of(pasts[name])
            own = with_modelled_prices(pasts[name], rule).in_memory()
            share = own.take(slice(None, None, settings.workers))  # As much as one worker will see.
            each.learner = Learner(each.settings, max(now, each.settings.starts), history=share, auction=rule)


@contextmanager
def _or_learn_afresh(who: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("%s will learn afresh: %s", who, error)
