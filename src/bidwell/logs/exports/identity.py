"""Which rows are about one campaign, through renames and across files, and what to call it."""

from collections.abc import Sequence

import polars as pl

from bidwell.logs.exports.vocabulary import platforms
from bidwell.problem.errors import InputError

_SPELLING = ["file", "platform", "account", "parent", "parent_id", "id", "name"]
_SAME_SPEND = 0.9  # Two exports of one campaign agree at least this well on its past days.
_CHANCE_DAYS = 2  # So few days in common show nothing.


def identified(rows: pl.DataFrame, sources: Sequence[str]) -> pl.DataFrame:
    """The rows with a `label` that is the same for one campaign, and differs between two.

    A campaign is its platform and ID; or without an ID, its platform, account, parent and name.
    """
    rows = rows.with_columns(spelling=pl.struct(_SPELLING).rank("dense"))
    seen = rows.group_by("spelling").agg(pl.col(_SPELLING).first(), pl.col("day").max()).sort("day", "file")
    daily = rows.group_by("spelling", "day").agg(pl.col("spend").sum())
    seen = seen.with_columns(folded=pl.col("name").str.to_lowercase())
    seen = _with_platforms(seen, daily)
    seen = _with_keys(seen, daily)
    _check_overlap(seen, daily, sources)
    known = _with_labels(seen).select("spelling", "platform", "id", "label")
    return rows.drop("platform", "id").join(known, "spelling", maintain_order="left")


def _only(column: str, *among: str) -> pl.Expr:
    """The column, filled in where the rows of a group that have it all agree."""
    given = pl.col(column).drop_nulls()
    agreed = pl.when(given.n_unique() == 1).then(given.first()).over(*among)
    return pl.col(column).fill_null(agreed)


def _with_platforms(seen: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """A file of no known platform takes that of its campaigns' namesakes, if their spend agrees."""
    seen = seen.with_columns(pl.col("platform").replace("", None))
    if seen["platform"].null_count() not in (0, seen.height):
        clashes = _clashes(seen.with_columns(key="folded"), daily)
        agrees = ~pl.col("file").is_in([*clashes["a"], *clashes["b"]])
        taken = pl.when(agrees).then(_only("platform", "folded"))
        seen = seen.with_columns(pl.col("platform").fill_null(taken))
        seen = seen.with_columns(_only("platform", "file"))
    return seen.with_columns(pl.col("platform").fill_null(""))


def _with_keys(seen: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    # One file may have a column that another lacks.
    seen = seen.with_columns(_only(column, "platform", "folded") for column in ("account", "parent"))
    place = ["platform", "account", "parent"]
    seen = seen.with_columns(_only("id", *place, "name"))
    spent = seen.join(daily, "spelling", suffix="_spent")

    def days_together(*key: str) -> pl.DataFrame:
        """For each key, on how many days two of its names both run."""
        names = spent.group_by(*key, "file", "day_spent").agg(together=pl.col("name").n_unique() > 1)
        return names.group_by(*key).agg(pl.col("together").sum())

    # An ID that two campaigns share day after day has been rounded, or is that of something else.
    seen = seen.join(days_together("platform", "id"), ["platform", "id"], "left", maintain_order="left")
    seen = seen.with_columns(id=pl.when(pl.col("together") <= _CHANCE_DAYS).then("id")).drop("together")
    # Names that differ only in letter case are one, unless both run on some day.
    seen = seen.join(days_together("folded"), "folded", maintain_order="left")
    name = pl.when(pl.col("together") > 0).then("name").otherwise("folded")
    by_name = pl.struct(*place, name).struct.json_encode()
    return seen.with_columns(key=pl.coalesce(pl.col("platform") + " " + pl.col("id"), by_name))


def _clashes(seen: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """The keys, with two files `a` and `b`, for which those give different spend on the same days."""
    spend, file = pl.col("spend"), pl.col("file")
    by_file = daily.join(seen.select("spelling", "key", "file"), "spelling").group_by("key", "day", "file")
    return (
        by_file.agg(spend.sum())
        .group_by("key", "day")
        .agg(ratio=spend.min() / spend.max(), a=file.min(), b=file.max())
        .filter(pl.col("a") != pl.col("b"), pl.col("ratio").is_not_nan())
        .group_by("key", "a", "b")
        .agg(pl.col("ratio").median(), pl.len())
        .filter(pl.col("ratio") < _SAME_SPEND, pl.col("len") > _CHANCE_DAYS)
    )


def _check_overlap(seen: pl.DataFrame, daily: pl.DataFrame, sources: Sequence[str]) -> None:
    """If two exports disagree on a campaign's past spend, one of them would be lost."""
    if len(sources) > 1 and (clashes := _clashes(seen, daily)).height:
        name, a, b = clashes.join(seen, "key").select("name", "a", "b").sort("name").row(0)
        raise InputError(
            f"{sources[a]} and {sources[b]} give different spend for {name!r} on the same days; if they are "
            "two campaigns, rename one, or export Campaign ID; if they are parts of one, put them in one file"
        )


def _with_labels(seen: pl.DataFrame) -> pl.DataFrame:
    """The latest name, followed by as much as tells it from its namesakes."""
    titles = {key: platform.title or None for key, platform in platforms().items()}
    latest = seen.group_by("key", maintain_order=True).last().with_columns(label="name")
    label = pl.col("label")
    for detail in (pl.col("platform").replace(titles), pl.col("account"), pl.col("parent"), pl.col("id")):
        tells = (detail.n_unique().over("label") > 1) & detail.is_not_null()
        latest = latest.with_columns(label=pl.when(tells).then(label + " (" + detail + ")").otherwise(label))
    number = pl.int_range(1, pl.len() + 1).over("label")
    numbered = pl.when(number > 1).then(pl.format("{} #{}", label, number)).otherwise(label)
    return seen.join(latest.select("key", label=numbered), "key")
