"""The saved form of a bidder: a zip archive of one JSON document and the raw state records."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from bidwell.problem.errors import InputError
from bidwell.problem.kernels import Records

# Any change to a saved layout needs a new version, and a migration from this one.
FORMAT_VERSION = 1
LARGEST_PART = 1 << 30


def layout_digest(records: Records) -> str:
    return hashlib.sha256(str(records.dtype.descr).encode()).hexdigest()[:16]


def pack(kind: str, document: dict[str, Any], states: Mapping[str, Records]) -> bytes:
    layouts = {name: layout_digest(records) for name, records in states.items()}
    header = {"format": f"bidwell {kind}", "version": FORMAT_VERSION, "layouts": layouts}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("document.json", json.dumps(header | document, default=float))
        for name, records in states.items():
            archive.writestr(name, records.tobytes())
    return buffer.getvalue()


def unpack(kind: str, data: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > LARGEST_PART:
                raise ValueError("it is too large")
            parts = {name: archive.read(name) for name in archive.namelist()}
        document = json.loads(parts.pop("document.json"))
        if document["format"] != f"bidwell {kind}":
            raise ValueError(f"it holds a {document['format']}")
        version = document["version"]
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"this is not a saved {kind}, or it is damaged ({error})") from error
    if version != FORMAT_VERSION:
        raise InputError(f"this {kind} was saved in format {version}: upgrade Bidwell to open it")
    return document, parts


def restore(records: Records, name: str, document: dict[str, Any], parts: Mapping[str, bytes]) -> None:
    """Overwrite fresh records with the saved ones."""
    if document["layouts"].get(name) != layout_digest(records) or len(parts.get(name, b"")) != records.nbytes:
        raise InputError(f"the saved {name} does not have the layout of format {FORMAT_VERSION}")
    saved, target = np.frombuffer(parts[name], np.uint8), records.view(np.uint8)
    # Most of a state is zeros, and pages that are never written take no memory.
    np.copyto(target, saved, where=saved != target)
