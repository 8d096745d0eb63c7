"""Which creatives may run in an imp. A set of creatives is an integer with one bit for each.

Where a seller sets a term and a creative does not say enough to be checked against it, it may not run.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

from bidwell.live.bidding.facets import IAB_1, facets_of, language_of, with_parents, with_tier_one
from bidwell.live.bidding.features import Place, city_name, host_of, region_of
from bidwell.live.bidding.openrtb import (
    Banner,
    BidRequest,
    Deal,
    DsaTerms,
    Geo,
    Marketplace,
    Part,
    RegulationsExtension,
    Text,
    Texts,
    Video,
)
from bidwell.live.bidding.privacy import Visitor
from bidwell.live.settings import CampaignSettings, Creative, Exchange
from bidwell.live.settings.block_lists import BlockList

NO_LANGUAGE = "xx"
DSA_REQUIRED = 2
PUBLISHER_CANNOT_RENDER, PUBLISHER_WILL_RENDER = 0, 2
UNKNOWN = None  # The key of the creatives that do not state a facet.

# The ways to bid on an imp, in order: a deal or None for the open auction, with the creatives that may.
Ways = Sequence[tuple[Deal | None, int]]
OPEN_AUCTION: Ways = [(None, -1)]

Slot = tuple[Banner | None, Video | None, int | None]  # And whether it must be secure.


class SellerLists(Part, frozen=True):
    wseat: Texts
    bseat: Texts
    badv: Texts
    bapp: Texts
    bcat: Texts
    acat: Texts
    cattax: int | None
    languages: Texts
    dsa: DsaTerms | None


class Index:
    def __init__(self, campaigns: Sequence[CampaignSettings], block_lists: Mapping[str, BlockList]) -> None:
        self.creatives: list[Creative] = []
        self.of_campaign: dict[str, int] = defaultdict(int)
        self._sets: dict[str, dict[Hashable, int]] = defaultdict(dict)
        for campaign in campaigns:
            for creative in campaign.creatives:
                bit = 1 << len(self.creatives)
                self.creatives.append(creative)
                self.of_campaign[campaign.id] |= bit
                for facet, keys in facets_of(campaign, creative).items():
                    for key in keys or [UNKNOWN]:
                        self._sets[facet][key] = self._sets[facet].get(key, 0) | bit
        self.target_visitors = self._of(each for each in campaigns if each.targets_visitors)
        self.need_visitor = self._of(each for each in campaigns if each.needs_visitor)
        self.blocks_sites = any(each.blocked_domains or each.block_lists for each in campaigns)
        listing = self._sets["block list"]
        self._block_lists = [(each, listing[name]) for name, each in block_lists.items() if name in listing]

    def usable_on(self, exchange: Exchange) -> int:
        usable = self._any("exchange", (UNKNOWN, exchange.name))
        if exchange.markup:
            usable &= self._any("markup", (True,))
        return usable & ~self._unknown("adomain") if exchange.needs_adomain else usable

    def targeting(self, place: Place) -> int:
        """The creatives whose campaigns want this place."""
        sites = with_parents(place.domain)
        wanted = self._any("place", (UNKNOWN, ("app", place.app)) if place.app else (UNKNOWN, *sites))
        wanted &= self._any("country", (UNKNOWN, place.country))
        wanted &= self._any("device", (UNKNOWN, place.device_type))
        return wanted & ~self.blocking(place.domain, place.app)

    def blocking(self, address: str, app: str = "") -> int:
        """The creatives whose campaigns avoid this site or app."""
        sites = with_parents(host_of(address))
        blocking = self._any("blocked site", (*sites, ("app", app.lower())))
        for block_list, listing in self._block_lists:
            if block_list.blocks(sites, app):
                blocking |= listing
        return blocking

    def for_visitor(self, visitor: Visitor, request: BidRequest, place: Place) -> int:
        """The creatives whose campaigns want this region, city and audience."""
        geo = (request.device and request.device.geo) or Geo()
        wanted = self._any("region", (UNKNOWN, region_of(geo, place.country)))
        wanted &= self._any("city", (UNKNOWN, city_name(geo.city) if visitor.consent else UNKNOWN))
        return wanted & self._any("audience", (UNKNOWN, *visitor.audience_segments()))

    def unblocked(self, lists: SellerLists, seat: str | None) -> int:
        """The creatives that the seller's lists allow."""
        if lists.wseat and not _lists(lists.wseat, seat):
            return 0
        if lists.bseat and _lists(lists.bseat, seat):
            return 0
        allowed = -1
        if lists.badv:
            allowed &= ~self._any("adomain", (UNKNOWN, *map(host_of, lists.badv)))
        if lists.bapp:
            allowed &= ~self._any("bundle", map(str, lists.bapp))
        if lists.bcat or lists.acat:
            allowed &= self._by_category(lists)
        if lists.languages:
            allowed &= self._any("language", (NO_LANGUAGE, *map(language_of, lists.languages)))
        if lists.dsa:
            allowed &= self._by_dsa(lists.dsa)
        return allowed

    def fitting(self, slot: Slot, exchange: Exchange) -> int:
        banner, video, secure = slot
        fits = self._banners(banner) if banner else 0
        if video and not (banner and exchange.calls_mixed_imps_banners):
            fits |= self._videos(video)
        return fits & self._sets["secure"].get(True, 0) if secure else fits

    def ways_into(self, marketplace: Marketplace, seat: str | None) -> Ways:
        """Each creative's cheapest deal, and then the open auction unless it is private."""
        ways: list[tuple[Deal | None, int]] = []
        in_cheaper = 0
        for deal in sorted(marketplace.deals or (), key=lambda deal: deal.bidfloor or 0.0):
            if listed := self._in_deal(deal, seat) & ~in_cheaper:
                ways.append((deal, listed))
                in_cheaper |= listed
        return ways if marketplace.private_auction else [*ways, *OPEN_AUCTION]

    def _of(self, campaigns: Iterable[CampaignSettings]) -> int:
        return sum(self.of_campaign[each.id] for each in campaigns)

    def _in_deal(self, deal: Deal, seat: str | None) -> int:
        if deal.wseat and not _lists(deal.wseat, seat):
            return 0
        listed = self._sets["deal"].get(str(deal.id), 0)
        return listed & self._any("adomain", map(host_of, deal.wadomain)) if deal.wadomain else listed

    def _by_category(self, lists: SellerLists) -> int:
        taxonomy = lists.cattax or IAB_1
        allowed = self._any("cattax", (taxonomy,))  # Codes of another cannot be compared.
        if lists.bcat:
            blocked = [str(code).upper() for code in lists.bcat]
            allowed &= ~self._any("cat with parents", (UNKNOWN, *blocked))
            if taxonomy == IAB_1:  # One that names only the parent may be in the child that is blocked.
                allowed &= ~self._any("cat", (code.partition("-")[0] for code in blocked))
        if lists.acat:
            listed = {str(code).upper() for code in lists.acat}
            unlisted = (cat for cat in self._sets["cat"] if listed.isdisjoint(with_tier_one(str(cat))))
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
        return fits & ~self._with_other("api", {UNKNOWN, *(slot.api or ())})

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


def seller_lists(request: BidRequest) -> SellerLists:
    return SellerLists(
        request.wseat, request.bseat, request.badv, request.bapp, request.bcat, request.acat, request.cattax,
        request.wlang or request.wlangb, dsa_terms(request) if request.regs else None,
    )  # fmt: skip


def dsa_terms(request: BidRequest) -> DsaTerms | None:
    extension = request.regs and request.regs.ext
    return extension.dsa if isinstance(extension, RegulationsExtension) else None


def _lists(seats: Iterable[Text], seat: str | None) -> bool:
    return any(str(listed) == seat for listed in seats)
