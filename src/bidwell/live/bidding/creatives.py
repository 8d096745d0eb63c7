"""What a creative's markup shows of it, where its settings do not say."""

import mimetypes
import re

from bidwell.live.settings import Creative

# OpenRTB's banner types.
TEXT, IMAGE, SCRIPT, IFRAME = 1, 2, 3, 4
# OpenRTB's number for each VAST version: inline, and as a wrapper.
VAST_PROTOCOLS = {
    "1.0": (1, 4),
    "2.0": (2, 5),
    "3.0": (3, 6),
    "4.0": (7, 8),
    "4.1": (11, 12),
    "4.2": (13, 14),
}
_PLAIN_HTTP = re.compile(r"http://(?!www\.w3\.org/|www\.iab\.com/)")  # XML namespaces are never fetched.
_IMAGE_ADDRESS = re.compile(r"""(?i)<img[^>]*\ssrc=["']?([^"'\s>?#]+)""")


def is_secure(creative: Creative) -> bool:
    return not _PLAIN_HTTP.search(creative.adm) if creative.secure is None else creative.secure


def banner_types(creative: Creative) -> list[int]:
    """Empty if they cannot be told."""
    if creative.btype or not creative.adm:
        return [creative.btype] if creative.btype else []
    tags = {"<img": IMAGE, "<script": SCRIPT, "<iframe": IFRAME}
    return [kind for tag, kind in tags.items() if tag in creative.adm.lower()] or [TEXT]


def media_types(creative: Creative) -> list[str]:
    """A seller must allow all of them. Empty if they cannot be told."""
    if creative.mime or creative.type == "video":
        return [(creative.mime or "video/mp4").lower()]
    if banner_types(creative) != [IMAGE]:
        return []
    images = [address for address in _IMAGE_ADDRESS.findall(creative.adm) if not address.startswith("${")]
    guesses = [mimetypes.guess_type(address)[0] for address in images]
    return [guess for guess in guesses if guess] if all(guesses) else []


def vast_protocol(creative: Creative) -> int | None:
    version = re.search(r"""<VAST[^>]*\sversion=["'](\d\.\d)""", creative.adm)
    if creative.protocol or not version or version[1] not in VAST_PROTOCOLS:
        return creative.protocol
    return VAST_PROTOCOLS[version[1]]["<Wrapper" in creative.adm]
