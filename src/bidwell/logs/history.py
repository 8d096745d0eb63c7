"""Which earlier traffic each campaign may learn from."""

import dataclasses
from collections.abc import Collection, Mapping

from bidwell.logs.censored import is_wins_only, with_modelled_prices
from bidwell.logs.log import Log, join

WINS_ONLY = "holds only wins, which would teach too little traffic and too low prices"


def histories(
    past: Log, campaigns: Collection[str] | Mapping[str, Log], auction: str
) -> tuple[dict[str, Log], list[str]]:
    """Each campaign's own rows, or all rows if either side names no campaigns; and notes on the rest.

    The one campaign of a log that names none is "". Given their logs, campaigns that share a history each
    expect their own part of its traffic.
    """
    parts = past.by_campaign()
    shared = "" in parts or "" in campaigns
    wanted = parts if shared else {name: parts[name] for name in campaigns if name in parts}
    usable = {name: part for name, part in wanted.items() if not (part.valued and is_wins_only(part))}
    notes = []
    if unusable := wanted.keys() - usable.keys():
        whose = f" of {len(unusable):,} campaigns, such as {min(unusable)!r}," if past.campaign_names else ""
        notes.append(f"The history{whose} was not used: it {WINS_ONLY}.")
    if not shared and (strangers := set(campaigns) - parts.keys()):
        notes.append(f"{len(strangers):,} campaigns have no history, such as {min(strangers)!r}.")
    if shared and usable:
        pooled = join(part.in_memory() for part in usable.values()).mingled()
        usable = dict.fromkeys(campaigns, with_modelled_prices(pooled, auction))
    if "" in parts and isinstance(campaigns, Mapping):
        auctions = sum(map(len, campaigns.values()))
        usable = {
            name: dataclasses.replace(log, traffic_share=log.traffic_share * len(campaigns[name]) / auctions)
            for name, log in usable.items()
        }
    return usable, notes
