"""AuctionNet's official files, which have a row for each advertiser in each auction."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from bidwell.evaluation.auctionnet.market import AuctionNet
from bidwell.logs.tables.numbers import read_numbers
from bidwell.logs.tables.table import Table, read_tables
from bidwell.problem.errors import InputError, check_count

# The columns that the offline protocol uses, under our names.
OF_DAY = {
    "period": "deliveryPeriodIndex",
    "advertiser": "advertiserNumber",
    "category": "advertiserCategoryIndex",
    "budget": "budget",
    "target_cpa": "CPAConstraint",
}
OF_AUCTION = {"tick": "timeStepIndex", "value": "pValue", "sigma": "pValueSigma", "price": "leastWinningCost"}
COLUMNS = OF_DAY | OF_AUCTION

File: TypeAlias = str | os.PathLike[str]
Key: TypeAlias = tuple[int, int]  # Period and advertiser.


def read_auctionnet(
    files: File | Iterable[File],
    *,
    advertisers: Iterable[int] | int | None = None,
    history: File | Iterable[File] | None = None,
) -> list[AuctionNet]:
    """A market for each period and advertiser in AuctionNet's files, such as period-7.csv.

    `advertisers` keeps only those numbers. With `history`, Bidwell's strategies first study each
    advertiser's latest period in those files.
    """
    kept = None
    if advertisers is not None:
        listed = advertisers if isinstance(advertisers, Iterable) else [advertisers]
        kept = {check_count("an advertiser", each, low=0) for each in listed}
    days = _read_days(files, kept)
    if history is None:
        return list(days.values())
    wanted = {advertiser for _, advertiser in days}
    earlier = _read_days(history, wanted)
    if shared := days.keys() & earlier.keys():
        raise InputError(f"period {min(shared)[0]} is in the history too: give another period as the history")
    pasts = {advertiser: day for (_, advertiser), day in earlier.items()}
    return [dataclasses.replace(day, history=pasts[advertiser]) for (_, advertiser), day in days.items()]


def _read_days(files: File | Iterable[File], advertisers: Collection[int] | None) -> dict[Key, AuctionNet]:
    paths = list(dict.fromkeys(map(Path, [files] if isinstance(files, str | os.PathLike) else files)))
    terms: dict[Key, tuple[float, ...]] = {}
    parts: dict[Key, list[pl.DataFrame]] = defaultdict(list)
    for path in paths:
        for table in read_tables(path, COLUMNS.values(), COLUMNS.values()):
            frame = _numbers(table)
            if advertisers is not None:
                frame = frame.filter(pl.col("advertiser").is_in([float(each) for each in advertisers]))
            groups = frame.partition_by(*OF_DAY, include_key=False, as_dict=True)
            for (period, advertiser, *stated), rows in groups.items():
                key = int(period), int(advertiser)
                if terms.setdefault(key, tuple(stated)) != tuple(stated):
                    raise InputError(f"{path}: {_name(key)} has more than one budget, CPA or category")
                parts[key].append(rows)
    source = ", ".join(map(str, paths))
    if missing := set(advertisers or ()) - {advertiser for _, advertiser in parts}:
        raise InputError(f"{source}: there is no advertiser {min(missing)}")
    if not parts:
        raise InputError(f"there are no auctions in {source or 'an empty list of files'}")
    return {key: _day(key, terms[key], pl.concat(parts.pop(key))) for key in sorted(parts)}


def _numbers(table: Table) -> pl.DataFrame:
    headers = {}
    for role, name in COLUMNS.items():
        if (header := table.find([name])) is None:
            raise InputError(f"{table.source}: no column {name!r}; give one of AuctionNet's period files")
        headers[role] = header
    numbers = read_numbers(table, list(headers.values()))
    for header, column in numbers.items():
        if (bad := ~(column.is_finite() & (column >= 0)).fill_null(False)).any():
            raise table.error(bad.arg_true()[0], f"{header} must be a number of at least 0")
    return pl.DataFrame({role: numbers[header] for role, header in headers.items()})


def _day(key: Key, terms: tuple[float, ...], rows: pl.DataFrame) -> AuctionNet:
    category, budget, target_cpa = terms
    rows = rows.sort("tick", maintain_order=True)
    tick, value, sigma, price = (np.asarray(rows[role]) for role in OF_AUCTION)
    return AuctionNet(
        name=_name(key),
        budget=budget,
        target_cpa=target_cpa,
        category=int(category),
        tick=tick,
        value=value,
        sigma=sigma,
        price=price,
    )


def _name(key: Key) -> str:
    return f"period {key[0]}, advertiser {key[1]}"
