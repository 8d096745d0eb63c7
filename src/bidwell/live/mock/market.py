"""What the stand-in sells: a log's auctions as bid requests, on many placements."""

import dataclasses
import random
import re
from typing import Any

import numpy as np

from bidwell.live.settings import CampaignSettings
from bidwell.logs.log import Log

PLACEMENT_SPREAD = 0.7  # Of their log prices.
USERS = 1999  # Who take turns, so that frequency caps come to bind.
CLICK_RATE, ORDERS_PER_CLICK = 0.05, 0.2  # High, so that a short trial has some to learn from.
FLOOR_SHARE = 0.7  # Of a placement's median price.


def with_placements(log: Log, placements: int, seed: int = 0) -> Log:
    """Spread auctions over placements, as segments. Each has its own price level; half have a floor."""
    rng = np.random.default_rng([seed, placements])
    levels = np.exp(PLACEMENT_SPREAD * rng.normal(size=placements))
    floors = FLOOR_SHARE * np.median(log.price) * levels * (rng.random(placements) < 0.5)
    placement = rng.integers(placements, size=len(log))
    floor = floors[placement].round(6)
    price = np.maximum(log.price * levels[placement], floor)
    return dataclasses.replace(log, price=price, floor=floor, segment=placement + 1)


def outcome_urls(bid: dict[str, Any], placement: int, rng: random.Random) -> list[str]:
    """Those that a visitor comes to call after an impression. Each placement has its own click rate."""
    if rng.random() >= CLICK_RATE * random.Random(placement).expovariate(1):
        return []
    clicks = re.findall(r"https?://[^\s'\"<>]+/click/[\w-]+", bid.get("adm", ""))[:1]
    return clicks + [bid["ext"]["conversion_url"]] * (rng.random() < ORDERS_PER_CLICK)


def request_for(campaign: CampaignSettings, log: Log, number: int, request_id: str) -> dict[str, Any]:
    """A request that suits the campaign. A value function finds the log's value in `imp.ext`."""
    creative = campaign.creatives[0]
    imp: dict[str, Any] = {
        "id": "1",
        "bidfloor": round(1000 * float(log.floor[number]), 6) if len(log.floor) else 0.0,
        "bidfloorcur": campaign.currency,
        creative.type: {"w": creative.w, "h": creative.h},
        "ext": {"value_cpm": 1000 * float(log.value[number])},
    }
    if len(log.segment):
        imp["tagid"] = str(log.segment[number])
    request: dict[str, Any] = {"id": request_id, "cur": [campaign.currency], "imp": [imp]}
    if campaign.apps:
        request["app"] = {"bundle": campaign.apps[0]}
    else:
        request["site"] = {"domain": (*campaign.domains, "example.com")[0]}
    geo = {"country": (*campaign.countries, "USA")[0]}
    geo |= {"region": campaign.regions[0]} if campaign.regions else {}
    geo |= {"city": campaign.cities[0]} if campaign.cities else {}
    audience = {"segment": [{"id": segment} for segment in campaign.audience_segments[:1]]}
    request["user"] = {"id": f"user-{number % USERS}", "data": [audience]}
    request["regs"] = {"gdpr": 0}  # These users are made up.
    return request | {"device": {"devicetype": (*campaign.device_types, 2)[0], "geo": geo}}
