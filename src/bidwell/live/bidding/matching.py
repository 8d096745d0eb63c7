"""Which creatives may run in an imp. A set of creatives is an integer with one bit for each."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from bidwell.live.bidding.openrtb import Banner, BidRequest, Deal, Imp, Video
from bidwell.live.settings import CampaignSettings, Creative

_HOST = re.compile(r"(?:[a-z]+://)?([^/:?#]*)")
_PLAIN_HTTP = re.compile(r"http://(?!www\.w3\.org/|www\.iab\.com/)")  # XML namespaces are never fetched.


class Index:
    def __init__(self, campaigns: Sequence[CampaignSettings], seat: str | None) -> None:
        self.seat = seat
        self.creatives: list[tuple[str, Creative]] = []
        self.of_campaign: dict[str, int] = defaultdict(int)
        self._sets: dict[str, dict[Hashable, int]] = defaultdict(dict)
        for campaign in campaigns:
            for creative in campaign.creatives:
                bit = 1 << len(self.creatives)
                self.creatives.append((campaign.id, creative))
                self.of_campaign[campaign.id] |= bit
                for facet, keys in _facets(campaign, creative).items():
                    for key in keys:
                        self._sets[facet][key] = self._sets[facet].get(key, 0) | bit

    def targeting(self, request: BidRequest, site: str, app: str) -> int:
        """The creatives whose campaigns want this request. The key None holds those that take any."""
        places, countries, devices = self._sets["place"], self._sets["country"], self._sets["device"]
        by_place, by_country, by_device = places.get(None, 0), countries.get(None, 0), devices.get(None, 0)
        for place in (("app", app),) if app else _with_parents(site):
            by_place |= places.get(place, 0)
        if device := request.device:
            by_device |= devices.get(device.devicetype, 0)
            if device.geo and device.geo.country:
                by_country |= countries.get(device.geo.country.upper(), 0)
        return by_place & by_country & by_device

    def unblocked(self, request: BidRequest) -> int:
        """The creatives that the seller's lists allow."""
        if (request.wseat and self.seat not in request.wseat) or self.seat in (request.bseat or ()):
            return 0
        allowed = -1
        if request.badv:
            allowed &= ~self._any("adomain", map(host_of, request.badv))
        if request.bapp:
            allowed &= ~self._any("bundle", request.bapp)
        if request.bcat or request.acat:
            taxonomy = request.cattax or 1
            # A creative in another taxonomy cannot be checked against the list.
            allowed &= self._any("cattax", (taxonomy, None)) & ~self._any("cat", request.bcat or ())
            if request.acat:
                listed = set(request.acat)
                unlisted = (
                    cat for cat in self._sets["own cat"] if listed.isdisjoint(_with_tier_one(str(cat)))
                )
                allowed &= self._any("cattax", (taxonomy,)) & ~self._any("own cat", unlisted)
        return allowed

    def fitting(self, imp: Imp) -> int:
        fits = (self._banners(imp.banner) if imp.banner else 0) | (
            self._videos(imp.video) if imp.video else 0
        )
        return fits & ~self._any("secure", (False,)) if imp.secure else fits

    def in_deal(self, deal: Deal) -> int:
        if deal.wseat and self.seat not in deal.wseat:
            return 0
        listed = self._sets["deal"].get(deal.id, 0)
        return listed & self._any("adomain", map(host_of, deal.wadomain)) if deal.wadomain else listed

    def _banners(self, banner: Banner) -> int:
        sizes = self._sets["size"]
        fits = sizes.get((banner.w, banner.h), 0)
        for size in banner.format or ():
            fits |= sizes.get((size.w, size.h), 0)
        return fits & ~self._any("attr", banner.battr) if banner.battr else fits

    def _videos(self, video: Video) -> int:
        shortest, longest = video.minduration or 0, video.maxduration or 10**9
        durations = (n for n in self._sets["duration"] if isinstance(n, int) and shortest <= n <= longest)
        fits = self._any("duration", video.rqddurs or durations) & ~self._any("attr", video.battr or ())
        if video.mimes:
            fits &= self._any("mime", video.mimes)
        if video.protocols:
            fits &= self._any("protocol", (None, *video.protocols))
        return fits

    def _any(self, facet: str, keys: Iterable[Hashable]) -> int:
        sets, found = self._sets[facet], 0
        for key in keys:
            found |= sets.get(key, 0)
        return found


def _facets(campaign: CampaignSettings, creative: Creative) -> dict[str, Sequence[Hashable]]:
    video = creative.type == "video"
    places = [*map(host_of, campaign.domains), *(("app", bundle) for bundle in campaign.apps)]
    return {
        "place": places or [None],
        "country": [country.upper() for country in campaign.countries] or [None],
        "device": campaign.device_types or [None],
        "deal": campaign.deals,
        "size": [] if video else [(creative.w, creative.h)],
        "duration": [creative.duration] if video else [],
        "mime": [creative.mime],
        "protocol": [creative.protocol],
        "attr": creative.attr,
        "secure": [not _PLAIN_HTTP.search(creative.adm) if creative.secure is None else creative.secure],
        "adomain": [parent for domain in creative.adomain for parent in _with_parents(host_of(domain))],
        "bundle": [creative.bundle],
        "cattax": [creative.cattax if creative.cat else None],
        "own cat": creative.cat,
        "cat": [parent for cat in creative.cat for parent in _with_tier_one(cat)],
    }


def host_of(address: str) -> str:
    """example.com, from any of the ways in which exchanges write https://WWW.Example.com/page."""
    return _host_of(address[:300])


@lru_cache(10_000)
def _host_of(address: str) -> str:
    match = _HOST.match(address.strip().lower())
    return match[1].removeprefix("www.").rstrip(".") if match else ""


@lru_cache(10_000)
def _with_parents(host: str) -> tuple[str, ...]:
    labels = host.split(".")
    return tuple(".".join(labels[i:]) for i in range(max(len(labels) - 8, 0), len(labels)))


def _with_tier_one(category: str) -> tuple[str, str]:
    """IAB7-39 is also in IAB7."""
    return category, category.partition("-")[0]
