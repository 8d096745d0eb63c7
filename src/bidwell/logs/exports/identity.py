"""Which rows are about one campaign, through renames and across files, and what to call it."""

from collections.abc import Sequence
from pathlib import Path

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
    folded = pl.col("name").str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    seen = seen.with_columns(folded=folded)
    seen = _with_platforms(seen, daily)
    seen = _with_keys(seen, daily)
    if len(sources) > 1:
        seen = _with_namesakes_apart(_with_renames(seen, daily), daily, sources)
    known = _with_labels(seen, sources).select("spelling", "platform", "id", "label")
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
    # Names that differ only in letter case, width or a full stop are one, unless both run on some day.
    seen = seen.join(days_together("folded"), "folded", maintain_order="left")
    name = pl.when(pl.col("together") > 0).then("name").otherwise("folded")
    by_name = pl.struct(*place, name).struct.json_encode()
    return seen.with_columns(key=pl.coalesce(pl.col("platform") + " " + pl.col("id"), by_name))


def _by_file(seen: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """Each key's spend on each day, as each file gives it."""
    spent = daily.join(seen.select("spelling", "key", "file"), "spelling")
    return spent.group_by("key", "day", "file").agg(pl.col("spend").sum())


def _with_renames(seen: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """A platform shows a new name on past days too. Without an ID, only the spend shows that it is no other.

    A name that is gone, and one that a later file brings, are one if their spend is equal day after day.
    """
    spent = _by_file(seen, daily).filter(pl.col("spend") > 0).with_columns(pl.col("spend").round(2))
    files = seen.group_by("key").agg(pl.col("platform").first(), first=pl.min("file"), last=pl.max("file"))
    spent = spent.join(files, "key")
    # An amount that several campaigns share says nothing.
    spent = spent.filter(pl.len().over("file", "day", "spend") == 1)
    old = spent.filter(pl.col("file") == pl.col("last"))
    new = spent.filter(pl.col("file") == pl.col("first"))
    twins = old.join(new, ["platform", "day", "spend"], suffix="_new").filter(
        pl.col("file") < pl.col("file_new")
    )
    pairs = twins.group_by("key", "key_new", "file").agg(amounts=pl.col("spend").n_unique(), days=pl.len())
    # Nearly all the days from the new name's first must agree.
    starts = new.group_by(key_new="key").agg(start=pl.col("day").min())
    shared = (
        pairs.join(starts, "key_new")
        .join(old.select("key", "day"), "key")
        .filter(pl.col("day") >= pl.col("start"))
    )
    renames = shared.filter(
        pl.col("amounts") > _CHANCE_DAYS, pl.col("days") >= 0.7 * pl.len().over("key", "key_new")
    )
    for before, after in renames.unique("key").sort("file").select("key", "key_new").rows():
        seen = seen.with_columns(pl.col("key").replace(before, after))
    return seen


def _clashes(seen: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """The keys, with two files `a` and `b`, for which those give different spend on the same days."""
    spend, file = pl.col("spend"), pl.col("file")
    return (
        _by_file(seen, daily)
        .group_by("key", "day")
        .agg(ratio=spend.min() / spend.max(), a=file.min(), b=file.max())
        .filter(pl.col("a") != pl.col("b"), pl.col("ratio").is_not_nan())
        .group_by("key", "a", "b")
        .agg(pl.col("ratio").median(), pl.len())
        .filter(pl.col("ratio") < _SAME_SPEND, pl.col("len") > _CHANCE_DAYS)
    )


def _with_namesakes_apart(seen: pl.DataFrame, daily: pl.DataFrame, sources: Sequence[str]) -> pl.DataFrame:
    """Files that disagree on a name's past spend hold two campaigns, if they are plainly of two accounts.

    That is, they agree on none, and each has campaigns of its own. Otherwise it cannot be told.
    """
    clashes = _clashes(seen, daily)
    for (a, b), clashing in clashes.sort("a", "b").group_by("a", "b", maintain_order=True):
        in_a, in_b = (set(seen.filter(file=file)["key"]) for file in (a, b))
        namesakes = seen.filter(pl.col("key").is_in(clashing["key"].implode()))
        plain = in_a & in_b == set(clashing["key"]) and in_a - in_b and in_b - in_a
        if not plain or namesakes["file"].n_unique() > 2 or namesakes["id"].count():
            raise InputError(
                f"{sources[a]} and {sources[b]} give different spend for {namesakes['name'].sort()[0]!r} on "
                "the same days; if they are two campaigns, rename one, or export Campaign ID; if they are "
                "parts of one, put them in one file"
            )
    apart = pl.when(pl.col("key").is_in(clashes["key"].implode())).then(pl.format("{} {}", "key", "file"))
    return seen.with_columns(key=apart.otherwise("key"))


def _with_labels(seen: pl.DataFrame, sources: Sequence[str]) -> pl.DataFrame:
    """The latest name, followed by as much as tells it from its namesakes."""
    titles = {key: platform.title or None for key, platform in platforms().items()}
    latest = seen.group_by("key", maintain_order=True).last().with_columns(label="name")
    label = pl.col("label")
    file = pl.col("file").replace_strict(dict(enumerate(Path(source).name for source in sources)))
    for detail in (pl.col("platform").replace(titles), *map(pl.col, ("account", "parent", "id")), file):
        tells = (detail.n_unique().over("label") > 1) & detail.is_not_null()
        latest = latest.with_columns(label=pl.when(tells).then(label + " (" + detail + ")").otherwise(label))
    number = pl.int_range(1, pl.len() + 1).over("label")
    numbered = pl.when(number > 1).then(pl.format("{} #{}", label, number)).otherwise(label)
    return seen.join(latest.select("key", label=numbered), "key")
