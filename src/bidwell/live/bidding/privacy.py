"""Who is behind a request, as far as they allow it to be known. Nothing else reads personal data."""

import hashlib
from typing import Any

import msgspec
import pycountry
from msgspec import Struct

from bidwell.live.bidding.consent import (
    GPP_TCF,
    GPP_US_PRIVACY,
    LONGEST_STRING,
    Consent,
    gpp_sections,
    tcf_consent,
    us_allows,
)
from bidwell.live.bidding.features import country_code
from bidwell.live.bidding.openrtb import (
    BidRequest,
    Device,
    Geo,
    RegulationsExtension,
    Signals,
    User,
    UserExtension,
    read_user,
)

# Where GDPR or its like is taken to apply, if the request does not say: the EEA, the UK and Switzerland.
GDPR_COUNTRIES = frozenset((
    "AUT", "BEL", "BGR", "HRV", "CYP", "CZE", "DNK", "EST", "FIN", "FRA", "DEU", "GRC", "HUN", "IRL",
    "ITA", "LVA", "LTU", "LUX", "MLT", "NLD", "POL", "PRT", "ROU", "SVK", "SVN", "ESP", "SWE", "ISL",
    "LIE", "NOR", "GBR", "CHE", "ALA", "GLP", "GUF", "MAF", "MTQ", "MYT", "REU", "GIB",
))  # fmt: skip
OUTSIDE_GDPR = frozenset(("", *(country.alpha_3 for country in pycountry.countries))) - GDPR_COUNTRIES
UNSTATED = (None, "")
OFF = (*UNSTATED, 0, "0", "false")
# What a value function still sees of a device without consent. Any other field might identify it.
PLAIN_DEVICE = ("devicetype", "make", "model", "os", "osv", "w", "h", "language", "connectiontype")
PLAIN_GEO = ("country", "region", "utcoffset")
COORDINATES = ("lat", "lon")
ID_MASK = 2**63 - 1
_NUMBERS = list[int]
_NO_USER = User()
_NO_DEVICE = Device()


class Visitor(Struct, frozen=True, gc=False):
    consent: Consent
    id: int  # A keyed hash. 0 if there is no id, or none may be used.
    user: User

    def audience_segments(self) -> list[str]:
        """Each by its own id, and with its provider's in front."""
        return [
            name
            for data in self.user.data or ()
            for segment in data.segment or ()
            for name in (str(segment.id), f"{data.id}:{segment.id}", f"{data.name}:{segment.id}")
        ]

    def redact(self, request: dict[str, Any]) -> dict[str, Any]:
        """The whole request, less what may not be used."""
        device = request.get("device") or {}
        if self.consent == Consent.NONE:
            request.pop("user", None)
            geo = _only(device.get("geo") or {}, PLAIN_GEO)
            request["device"] = _only(device, PLAIN_DEVICE) | {"geo": geo}
        elif self.consent == Consent.IDENTITY:
            for part in (device, request.get("user")):
                if isinstance(part, dict) and isinstance(part.get("geo"), dict):
                    part["geo"] = {key: each for key, each in part["geo"].items() if key not in COORDINATES}
        return request


ANONYMOUS = Visitor(Consent.NONE, 0, _NO_USER)


class Privacy:
    """One exchange's."""

    def __init__(self, key: bytes, exchange: str, tcf_vendor_id: int | None) -> None:
        self._hash = hashlib.blake2s(key=key, digest_size=8)
        self._exchange = exchange
        self._vendor = tcf_vendor_id

    def visitor(self, request: BidRequest, country: str) -> Visitor:
        device = request.device or _NO_DEVICE
        if device.lmt not in OFF or device.dnt not in OFF:
            return ANONYMOUS
        try:
            user = read_user(request.user) if request.user else None
            user = user if isinstance(user, User) else _NO_USER
            consent = self._consent(request, user, country)
        except ValueError:  # What cannot be read is no consent.
            return ANONYMOUS
        return Visitor(consent, self._id(device, user), user) if consent else ANONYMOUS

    def _id(self, device: Device, user: User) -> int:
        """The first two mean the same on every exchange. A device that limits tracking sends zeros."""
        if isinstance(device.ifa, str) and device.ifa.strip("0-"):
            name = f"ifa {device.ifa.lower()}"
        elif user.buyeruid not in OFF:
            name = f"buyer {user.buyeruid}"
        elif user.id not in OFF:
            name = f"exchange {self._exchange} {user.id}"
        else:
            return 0
        keyed = self._hash.copy()
        keyed.update(name.encode())
        return int.from_bytes(keyed.digest()) & ID_MASK

    def _consent(self, request: BidRequest, user: User, country: str) -> Consent:
        tc_string = user.consent or (user.ext.consent if isinstance(user.ext, UserExtension) else None)
        gdpr_stated = gdpr_applies = False
        if regs := request.regs:
            # OpenRTB 2.5 has the signals in `ext`. Where both places have some, all count.
            for signals in (regs, regs.ext) if isinstance(regs.ext, RegulationsExtension) else (regs,):
                if signals.coppa not in OFF or signals.gpc not in OFF:
                    return Consent.NONE
                gdpr_stated |= signals.gdpr not in UNSTATED
                gdpr_applies |= signals.gdpr not in OFF
                for section, text in _sections(signals):
                    if section == GPP_TCF:
                        gdpr_applies = True
                        tc_string = text or tc_string
                    elif not us_allows(section, text):
                        return Consent.NONE
        if not (gdpr_applies or (not gdpr_stated and (tc_string or _may_be_under_gdpr(country, user)))):
            return Consent.FULL
        return tcf_consent(_checked(tc_string), self._vendor) if self._vendor else Consent.NONE


def _may_be_under_gdpr(country: str, user: User) -> bool:
    """By the device's country or the user's home. So may one whose code is not known."""
    home = country_code(user.geo.country or "") if isinstance(user.geo, Geo) else ""
    return country not in OUTSIDE_GDPR or home not in OUTSIDE_GDPR


def _sections(signals: Signals) -> list[tuple[int, str]]:
    """The consent strings that apply, by their numbers in GPP. One that is missing is empty."""
    found = [(GPP_US_PRIVACY, _checked(signals.us_privacy))] if signals.us_privacy else []
    if signals.gpp or signals.gpp_sid:
        sections = gpp_sections(_checked(signals.gpp)) if signals.gpp else {}
        applying = msgspec.convert(signals.gpp_sid or list(sections), _NUMBERS, strict=False)
        found += [(section, sections.get(section, "")) for section in applying if section > 0]
    return found


def _checked(text: Any) -> str:
    if not isinstance(text, str) or len(text) > LONGEST_STRING:
        raise ValueError("this is not a consent string")
    return text


def _only(part: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: part[key] for key in keys if key in part}
