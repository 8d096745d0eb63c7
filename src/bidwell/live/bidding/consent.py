"""Reading the IAB's consent strings: TCF 2, US Privacy and GPP. One that cannot be read is a ValueError.

No maintained Python library reads them, so the tests hold this against the IAB's own encoders.
"""

import base64
import re
from enum import IntEnum
from functools import lru_cache

LONGEST_STRING = 16_384
# Store an id; limit frequency; make a profile; use one.
NEEDED_PURPOSES = range(1, 5)
REQUIRE_CONSENT = 1  # The one kind of publisher's restriction that consent satisfies.
GPP_TCF, GPP_US_PRIVACY = 2, 6
# For each of GPP's US sections: the two-bit fields before its opt-outs, and how many opt-outs it has.
US_OPT_OUTS = (
    {7: (6, 3)}
    | dict.fromkeys((8, 9, 10, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23), (3, 2))
    | dict.fromkeys((11, 18), (4, 2))
    | dict.fromkeys((24, 25, 26, 27), (5, 2))
)
WITHOUT_GPC = (25, 26, 27)  # Their second segment is about something else.
NOT_APPLICABLE, NOT_OPTED_OUT = 0, 2


class Consent(IntEnum):
    NONE = 0
    IDENTITY = 1  # Ids, addresses, audiences and the city, but not coordinates.
    FULL = 2


class Bits:
    """Web-safe base64 without padding, read from the left."""

    def __init__(self, text: str) -> None:
        text = text.rstrip("=")
        self._number = int.from_bytes(base64.b64decode("A" * (-len(text) % 4) + text, b"-_", True))
        self._left = 6 * len(text)

    def take(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise ValueError("the consent string is cut short")
        return self._number >> self._left & (1 << count) - 1

    def has(self, member: int, count: int) -> bool:
        """Of a field with a bit for each of 1 to `count`."""
        field = self.take(count)
        return member <= count and bool(field >> count - member & 1)

    def ranges_have(self, member: int) -> bool:
        found = False
        for _ in range(self.take(12)):
            is_range = self.take(1)
            first = self.take(16)
            found |= first <= member <= (self.take(16) if is_range else first)
        return found

    def vendors_have(self, vendor: int) -> bool:
        highest = self.take(16)
        return self.ranges_have(vendor) if self.take(1) else self.has(vendor, highest)

    def fibonacci(self) -> int:
        number, last_bit = 0, 0
        term, next_term = 1, 2
        while not ((bit := self.take(1)) and last_bit):
            number += bit * term
            last_bit = bit
            term, next_term = next_term, term + next_term
        return number


@lru_cache(2048)
def tcf_consent(text: str, vendor: int) -> Consent:
    bits = Bits(text.partition(".")[0])
    if bits.take(6) != 2:
        raise ValueError("this is not TCF 2")
    bits.take(134)  # Who made it, and when.
    precise = bits.has(1, 12)
    purposes = bits.take(24)
    bits.take(37)  # Legitimate interests, and the publisher's country.
    allowed = bits.vendors_have(vendor) and all(purposes >> 24 - each & 1 for each in NEEDED_PURPOSES)
    bits.vendors_have(vendor)  # By legitimate interest.
    for _ in range(bits.take(12)):
        purpose = bits.take(6)
        restriction = bits.take(2)
        if bits.ranges_have(vendor) and purpose in NEEDED_PURPOSES and restriction != REQUIRE_CONSENT:
            allowed = False
    return Consent.NONE if not allowed else Consent.FULL if precise else Consent.IDENTITY


@lru_cache(2048)
def gpp_sections(text: str) -> dict[int, str]:
    header, *sections = text.split("~")
    bits = Bits(header)
    if (bits.take(6), bits.take(6)) != (3, 1):
        raise ValueError("this is not GPP 1")
    ids: list[int] = []
    for _ in range(bits.take(12)):
        is_range = bits.take(1)
        first = (ids[-1] if ids else 0) + bits.fibonacci()
        ids += range(first, first + 1 + (min(bits.fibonacci(), len(sections)) if is_range else 0))
        if len(ids) > len(sections):
            break
    return dict(zip(ids, sections, strict=True))


@lru_cache(2048)
def us_allows(section: int, text: str) -> bool:
    """Whether a US section shows no opt-out of sale, sharing or targeting, and no Global Privacy Control."""
    if section == GPP_US_PRIVACY:
        return bool(re.fullmatch("1[YN-][N-][YN-]", text.upper()))
    if section not in US_OPT_OUTS:
        raise ValueError("this section is not known")
    core, _, extra = text.partition(".")
    skipped, opt_outs = US_OPT_OUTS[section]
    bits = Bits(core)
    if bits.take(6) not in (1, 2):
        raise ValueError("this version is not known")
    bits.take(2 * skipped)
    if any(bits.take(2) not in (NOT_APPLICABLE, NOT_OPTED_OUT) for _ in range(opt_outs)):
        return False
    return not (extra and section not in WITHOUT_GPC and Bits(extra).take(3) & 1)
