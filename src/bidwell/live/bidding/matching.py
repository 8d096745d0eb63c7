"""Which creatives may run in an imp. A set of creatives is an integer with one bit for each.

Where a seller sets a term and a creative does not say enough to be checked against it, it may not run.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache

from bidwell.live.bidding import creatives
from bidwell.live.bidding.features import LONGEST_ADDRESS, Place, city_name, host_of, region_of
from bidwell.live.bidding.openrtb import (
    Banner,
    BidRequest,
    Deal,
    DsaTerms,
    Geo,
    Imp,
    RegulationsExtension,
    Text,
    Video,
)
from bidwell.live.bidding.privacy import Visitor
from bidwell.live.settings import CampaignSettings, Creative, Exchange
from bidwell.live.settings.block_lists import BlockList

IAB_1 = 1  # The one taxonomy whose codes name their parents: IAB7-39 is in IAB7.
NO_LANGUAGE = "xx"
DSA_REQUIRED = 2
PUBLISHER_CANNOT_RENDER, PUBLISHER_WILL_RENDER = 0, 2
UNKNOWN = None  # The key of the creatives that do not state a facet.


class Index:
    def __init__(self, campaigns: Sequence[CampaignSettings], block_lists: Mapping[str, BlockList]) -> None:
        self.creatives: list[tuple[CampaignSettings, Creative]] = []
        self.of_campaign: dict[str, int] = defaultdict(int)
        self._sets: dict[str, dict[Hashable, int]] = defaultdict(dict)
        for campaign in campaigns:
            for creative in campaign.creatives:
                bit = 1 << len(self.creatives)
                self.creatives.append((campaign, creative))
                self.of_campaign[campaign.id] |= bit
                for facet, keys in (_targeting_facets(campaign) | _creative_facets(creative)).items():
                    for key in keys or [UNKNOWN]:
                        self._sets[facet][key] = self._sets[facet].get(key, 0) | bit
        self.targeting = lru_cache(10_000)(self._targeting)
        self.targets_visitors = any(
            each.regions or each.cities or each.audience_segments for each in campaigns
        )
        self.blocks_sites = any(each.blocked_domains or each.block_lists for each in campaigns)
        self._blocking_origin = lru_cache(10_000)(self._blocking)
        listing = self._sets["block list"]
        self._block_lists = [(each, listing[name]) for name, each in block_lists.items() if name in listing]

    def usable_on(self, exchange: Exchange) -> int:
        usable = self._any("exchange", (UNKNOWN, exchange.name))
        if exchange.markup:
            usable &= self._any("markup", (True,))
        return usable & ~self._unknown("adomain") if exchange.needs_adomain else usable

    def for_page(self, request: BidRequest) -> int:
        """The creatives that may run on the page's own host. A reseller may state its network's domain."""
        page = request.site and request.site.page
        return ~self._blocking_origin("/".join(page[:LONGEST_ADDRESS].split("/", 3)[:3])) if page else -1

    def for_visitor(self, visitor: Visitor, request: BidRequest, place: Place) -> int:
        """The creatives whose campaigns want this region, city and audience."""
        geo = (request.device and request.device.geo) or Geo()
        wanted = self._any("region", (UNKNOWN, region_of(geo, place.country)))
        wanted &= self._any("city", (UNKNOWN, city_name(geo.city) if visitor.consent else UNKNOWN))
        return wanted & self._any("audience", (UNKNOWN, *visitor.audience_segments()))

    def unblocked(self, request: BidRequest, seat: str | None) -> int:
        """The creatives that the seller's lists allow."""
        if request.wseat and not _lists(request.wseat, seat):
            return 0
        if request.bseat and _lists(request.bseat, seat):
            return 0
        allowed = -1
        if request.badv:
            allowed &= ~self._any("adomain", (UNKNOWN, *map(host_of, request.badv)))
        if request.bapp:
            allowed &= ~self._any("bundle", map(str, request.bapp))
        if request.bcat or request.acat:
            allowed &= self._by_category(request)
        if languages := request.wlang or request.wlangb:
            allowed &= self._any("language", (NO_LANGUAGE, *map(_language, languages)))
        if terms := dsa_terms(request):
            allowed &= self._by_dsa(terms)
        return allowed

    def fitting(self, imp: Imp, exchange: Exchange) -> int:
        fits = self._banners(imp.banner) if imp.banner else 0
        if imp.video and not (imp.banner and exchange.mixed_imps == "banner"):
            fits |= self._videos(imp.video)
        return fits & self._sets["secure"].get(True, 0) if imp.secure else fits

    def in_deal(self, deal: Deal, seat: str | None) -> int:
        if deal.wseat and not _lists(deal.wseat, seat):
            return 0
        listed = self._sets["deal"].get(str(deal.id), 0)
        return listed & self._any("adomain", map(host_of, deal.wadomain)) if deal.wadomain else listed

    def _targeting(self, place: Place) -> int:
        """The creatives whose campaigns want this place."""
        sites = _with_parents(place.domain)
        wanted = self._any("place", (UNKNOWN, ("app", place.app)) if place.app else (UNKNOWN, *sites))
        wanted &= self._any("country", (UNKNOWN, place.country))
        wanted &= self._any("device", (UNKNOWN, place.device_type))
        return wanted & ~self._blocking(place.domain, place.app)

    def _blocking(self, address: str, app: str = "") -> int:
        """The creatives whose campaigns avoid this site or app."""
        sites = _with_parents(host_of(address))
        blocking = self._any("blocked site", (*sites, ("app", app.lower())))
        for block_list, listing in self._block_lists:
            if block_list.blocks(sites, app):
                blocking |= listing
        return blocking

    def _by_category(self, request: BidRequest) -> int:
        taxonomy = request.cattax or IAB_1
        allowed = self._any("cattax", (taxonomy,))  # Codes of another cannot be compared.
        if request.bcat:
            blocked = [str(code).upper() for code in request.bcat]
            allowed &= ~self._any("cat with parents", (UNKNOWN, *blocked))
            if taxonomy == IAB_1:  # One that names only the parent may be in the child that is blocked.
                allowed &= ~self._any("cat", (code.partition("-")[0] for code in blocked))
        if request.acat:
            listed = {str(code).upper() for code in request.acat}
            unlisted = (cat for cat in self._sets["cat"] if listed.isdisjoint(_with_tier_one(str(cat))))
            allowed &= ~self._any("cat", unlisted)
        return allowed

    def _by_dsa(self, terms: DsaTerms) -> int:
        allowed = -1
        if (terms.dsarequired or 0) >= DSA_REQUIRED:
            allowed = ~self._unknown("adrender")
            if terms.pubrender == PUBLISHER_CANNOT_RENDER:
                allowed = self._any("adrender", (1,))
        return allowed & ~self._any("adrender", (1,)) if terms.pubrender == PUBLISHER_WILL_RENDER else allowed

    def _banners(self, banner: Banner) -> int:
        sizes = self._sets["size"]
        fits = sizes.get((banner.w, banner.h), 0)
        for size in banner.format or ():
            fits |= sizes.get((size.w, size.h), 0)
        if banner.btype:
            fits &= ~self._any("btype", (UNKNOWN, *banner.btype))
        return self._playable(fits, banner)

    def _videos(self, video: Video) -> int:
        shortest = video.minduration or 0
        longest = min(video.maxduration or 10**9, video.poddur or 10**9)
        durations = video.rqddurs or self._sets["duration"]
        fits = self._any(
            "duration", (n for n in durations if isinstance(n, int) and shortest <= n <= longest)
        )
        if video.linearity:
            fits &= self._any("linearity", (video.linearity,))
        if video.protocols:
            fits &= self._any("protocol", video.protocols)
        return self._playable(fits, video)

    def _playable(self, fits: int, slot: Banner | Video) -> int:
        if slot.battr:
            fits &= ~self._any("attr", slot.battr)
        if slot.mimes:
            fits &= ~self._with_other("mime", {str(mime).lower() for mime in slot.mimes})
        if len(self._sets["api"]) > 1 or UNKNOWN not in self._sets["api"]:
            fits &= ~self._with_other("api", {UNKNOWN, *(slot.api or ())})
        return fits

    def _any(self, facet: str, keys: Iterable[Hashable]) -> int:
        sets = self._sets[facet]
        found = 0
        for key in keys:
            found |= sets.get(key, 0)
        return found

    def _with_other(self, facet: str, keys: set[Hashable]) -> int:
        return self._any(facet, self._sets[facet].keys() - keys)

    def _unknown(self, facet: str) -> int:
        return self._sets[facet].get(UNKNOWN, 0)


def dsa_terms(request: BidRequest) -> DsaTerms | None:
    extension = request.regs and request.regs.ext
    return extension.dsa if isinstance(extension, RegulationsExtension) else None


def _targeting_facets(campaign: CampaignSettings) -> dict[str, Sequence[Hashable]]:
    return {
        "exchange": campaign.exchanges,
        "place": [*map(host_of, campaign.domains), *(("app", bundle) for bundle in campaign.apps)],
        "blocked site": [
            *map(host_of, campaign.blocked_domains),
            *(("app", bundle.lower()) for bundle in campaign.blocked_apps),
        ],
        "block list": campaign.block_lists,
        "region": [region.upper() for region in campaign.regions],
        "city": [city_name(city) for city in campaign.cities],
        "audience": campaign.audience_segments,
        "country": [country.upper() for country in campaign.countries],
        "device": campaign.device_types,
        "deal": campaign.deals,
    }


def _creative_facets(creative: Creative) -> dict[str, Sequence[Hashable]]:
    is_video = creative.type == "video"
    categories = [code.upper() for code in creative.cat]
    with_parents = []
    if creative.cattax == IAB_1:
        with_parents = [parent for code in categories for parent in _with_tier_one(code)]
    elif creative.cat_parents is not None:
        with_parents = [*categories, *(code.upper() for code in creative.cat_parents)]
    return {
        "markup": [bool(creative.adm)],
        "size": [] if is_video else [(creative.w, creative.h)],
        "duration": [creative.duration] if is_video else [],
        "linearity": [creative.linearity],
        "protocol": [creatives.vast_protocol(creative)],
        "mime": creatives.media_types(creative),
        "btype": creatives.banner_types(creative),
        "api": creative.apis,
        "attr": creative.attr,
        "secure": [creatives.is_secure(creative)],
        "adomain": [parent for domain in creative.adomain for parent in _with_parents(host_of(domain))],
        "bundle": [creative.bundle],
        "language": [_language(creative.language)] if creative.language else [],
        "adrender": [creative.dsa.adrender] if creative.dsa else [],
        "cattax": [creative.cattax] if categories else [],
        "cat": categories,
        "cat with parents": with_parents,
    }


def _lists(seats: list[Text], seat: str | None) -> bool:
    return any(str(listed) == seat for listed in seats)


def _with_parents(host: str) -> tuple[str, ...]:
    labels = host.split(".")
    return tuple(".".join(labels[i:]) for i in range(len(labels)))


def _with_tier_one(category: str) -> tuple[str, str]:
    return category, category.partition("-")[0]


def _language(tag: Text) -> str:
    return str(tag).partition("-")[0].lower()
