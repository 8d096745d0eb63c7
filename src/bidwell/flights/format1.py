"""Opening format 1, which held a flight's and a strategy's records as raw bytes.

`format1.json` has an entry for the digest of each of those layouts: its size in bytes, and the offset,
type and shape of every field that is still needed, under its name in format 2.
"""

import json
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

BID_FIELDS = (
    "price", "reason", "id", "value", "credited", "bidder_id",
    "time", "floor", "segment", "first_price", "status", "price_known",
)  # fmt: skip


def read_format_1(document: dict[str, Any], parts: dict[str, bytes]) -> dict[str, NDArray[Any]]:
    """The fields of format 2. The document is brought to that format in place."""
    fields = {}
    for part in ("flight", "strategy"):
        layout = _layouts()[document["layouts"][part]]
        if len(parts[part]) != layout["bytes"]:
            raise ValueError(f"its {part} has the wrong size")
        for name, (offset, dtype, shape, strides) in layout["fields"].items():
            fields[f"{part}.{name}"] = np.ndarray(shape, dtype, parts[part], offset, strides)
    if "open_bids" in document:
        bids = [dict(zip(BID_FIELDS, bid, strict=True)) for bid in document["open_bids"]]
        document["open_bids"] = [bid | {"cost": bid["price"]} for bid in bids]
        document["last_id"] = document["bids_made"]
        document["booked_wins"] = [0, {}]
    return fields


@cache
def _layouts() -> Any:
    return json.loads(files(__package__).joinpath("format1.json").read_bytes())
