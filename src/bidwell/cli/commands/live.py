"""`bidwell serve`, `bidwell status`, `bidwell report` and `bidwell exchange`."""

import dataclasses
import json
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from bidwell.cli.common import AsJson, print_json, progress_bar
from bidwell.problem.errors import InputError, check_choice, check_count, check_number
from bidwell.problem.extras import require

if TYPE_CHECKING:
    from bidwell.live.settings import Settings
    from bidwell.live.store.store import Store

Config = Annotated[Path, Argument(metavar="CONFIG.toml", help="The settings file.")]
Port = Annotated[int | None, Option(help="The server's port.", show_default="the file's, or 8080")]


def serve(
    config: Config,
    port: Port = None,
    api_port: Annotated[
        int | None, Option(help="The API's port.", show_default="the file's, or none")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Processes that bid.", show_default="the file's, or 1")
    ] = None,
    shadow: Annotated[bool, Option("--shadow", help="Log bids without placing them.")] = False,
) -> None:
    """Bid live on OpenRTB requests. SIGHUP reloads the settings."""
    _require_extra()
    sys.path.append(str(config.resolve().parent))
    from bidwell.live.server import serve
    from bidwell.live.settings import read_settings
    from bidwell.report.status import render_dashboard

    options = {"port": port, "api_port": api_port, "workers": workers, "shadow": shadow or None}
    serve(lambda: read_settings(config, **options), render_dashboard())


def status(
    config: Config,
    token: Annotated[bool, Option("--token", help="Print the access token instead.")] = False,
    exchange: Annotated[
        str | None, Option(metavar="NAME", help="With --token: this exchange's, which can only ask for bids.")
    ] = None,
    api_token: Annotated[bool, Option("--api-token", help="Print the API's token instead.")] = False,
    postback_key: Annotated[bool, Option("--postback-key", help="Print a shop's key instead.")] = False,
    shop: Annotated[str, Option(metavar="NAME", help="With --postback-key: which shop's.")] = "",
    as_json: AsJson = False,
) -> None:
    """Show each campaign's budget, spend and holds, and any alerts. The server need not be running."""
    _require_extra()
    from bidwell.live.console.overview import read_overview
    from bidwell.live.settings import read_settings

    if (exchange and not token) or (shop and not postback_key):
        raise InputError("--exchange goes with --token, and --shop with --postback-key")
    with _opened(read_settings(config), create=True) as (settings, store):
        if token or api_token or postback_key:
            kind = "token" if token or api_token else "key"
            secret = _secret(settings, store, token, api_token, exchange, shop)
            print(json.dumps({kind: secret}) if as_json else secret)
            return
        overview = read_overview(settings, store, time.time())
    rows, alerts = overview.campaigns, overview.alerts
    if as_json:
        print_json(
            {
                "campaigns": [
                    dataclasses.asdict(row.standing)
                    | {"trial": row.standing.trial and row.standing.trial.to_dict()}
                    | {"delivery": row.state, "sentence": row.sentence, "pace": row.pace}
                    for row in rows
                ],
                "alerts": [dataclasses.asdict(alert) for alert in alerts],
            }
        )
    else:
        from bidwell.report.status import order_notes, status_grids, status_notes
        from bidwell.report.text import print_parts

        print_parts(
            *status_grids(rows), *order_notes([row.standing for row in rows]), *status_notes(rows, alerts)
        )


def report(
    config: Config,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="KEY",
            help="day, hour, domain, creative, exchange, campaign, deal, placement or country; may repeat.",
            show_default="day",
        ),
    ] = None,
    invoice: Annotated[
        Path | None, Option(metavar="FILE", help="List the lines of this invoice that differ.")
    ] = None,
    events: Annotated[bool, Option("--events", help="List each bill, click and conversion, as CSV.")] = False,
    first_day: Annotated[
        datetime | None, Option("--from", formats=["%Y-%m-%d"], metavar="DAY", help="The first day.")
    ] = None,
    last_day: Annotated[
        datetime | None, Option("--to", formats=["%Y-%m-%d"], metavar="DAY", help="The last day.")
    ] = None,
    exchange: Annotated[str | None, Option(metavar="NAME", help="Only this exchange.")] = None,
    timezone: Annotated[str | None, Option(help="Where days begin.", show_default="each campaign's")] = None,
    event_time: Annotated[
        bool, Option("--event-time", help="Date events by when they were booked, not by their auctions.")
    ] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV instead of the table.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add up the bills, clicks and conversions in the ledger, or hold an invoice against them."""
    _require_extra()
    from bidwell.live.reconciling.invoice import compare_invoice
    from bidwell.live.reconciling.record import KEYS, Record, Selection
    from bidwell.live.settings import read_settings
    from bidwell.problem.periods import find_zone
    from bidwell.report import record as shown

    if sum(map(bool, (by, invoice, events))) > 1 or (as_csv and as_json):
        raise InputError("give only one of --by, --invoice and --events, and one of --csv and --json")
    keys = list(dict.fromkeys(key.strip() for given in by or ["day"] for key in given.split(",")))
    for key in keys:
        check_choice("--by", key, KEYS)
    if first_day and last_day and first_day > last_day:
        raise InputError("--from must not be after --to")
    find_zone(timezone or "UTC")
    selection = Selection(
        first_day=first_day.date() if first_day else None,
        last_day=last_day.date() if last_day else None,
        exchange=exchange,
        timezone=timezone,
        event_time=event_time,
    )
    form = "json" if as_json else "csv" if as_csv else "table"
    with _opened(read_settings(config)) as (settings, store):
        record = Record(settings, store, selection)
        if exchange and not record.has_exchange(exchange):
            settings.exchange(exchange)  # It names those that there are.
        if invoice:
            shown.print_comparison(compare_invoice(settings, store, selection, invoice), form)
        elif events:
            shown.print_events(record.events(), form)
        else:
            shown.print_totals(keys, record.totals(keys), record.unrecorded_spend(), form)


def exchange(
    config: Config,
    logs: Annotated[
        list[Path] | None,
        Argument(metavar="[LOG]...", help="Auctions to play.", show_default="a simulated market"),
    ] = None,
    port: Port = None,
    name: Annotated[
        str | None, Option("--exchange", metavar="NAME", help="Which one to be.", show_default="the first")
    ] = None,
    preset: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Act as openrtb, google, xandr, prebid-js, prebid-server, index or applovin.",
            show_default="its preset",
        ),
    ] = None,
    auctions: Annotated[int, Option(help="The size of the simulated market.")] = 10_000,
    placements: Annotated[int, Option(help="Spread it over this many, half of them with floors.")] = 0,
    seconds: Annotated[float, Option(help="How long to take; 0 for as fast as possible.")] = 20.0,
    auction: Annotated[
        str | None, Option(metavar="second|first", help="What a win pays.", show_default="its usual rule")
    ] = None,
    delay: Annotated[float, Option(help="Show each ad up to this many seconds after its auction.")] = 0.0,
    loss_notices: Annotated[
        bool, Option(help="Tell the server of its losses, if this exchange does.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Play a log or a simulated market against a running server. Its wins are booked as spend."""
    _require_extra()
    from bidwell.live.mock.behaviours import BEHAVIOURS
    from bidwell.live.mock.market import with_placements
    from bidwell.live.mock.selling import Script, play
    from bidwell.live.settings import read_settings
    from bidwell.logs.reader import read_log
    from bidwell.markets.simulated import display_market
    from bidwell.report.text import amount, print_parts

    check_choice("--auction", auction or "second", ("second", "first"))
    check_choice("--preset", preset or "openrtb", BEHAVIOURS)
    script = Script(
        seconds=check_number("--seconds", seconds, high=1e7),
        behaviour=preset,
        auction=auction,
        loss_notices=loss_notices,
        impression_seconds=check_number("--delay", delay, high=86_400),
    )
    settings = read_settings(config, port=port)
    if settings.exposed:
        raise InputError(
            "this would book made-up wins on a server that real exchanges can reach: use one on loopback"
        )
    with suppress(InputError), _opened(settings) as (in_force, _):  # Or no server runs.
        settings = in_force
    seller = settings.exchange(name) if name else settings.exchanges[0]
    log = read_log(logs) if logs else display_market(check_count("--auctions", auctions, high=1e7))
    if check_count("--placements", placements, low=0, high=1e6):
        log = with_placements(log, placements)
    with progress_bar("Selling") as progress:
        played = play(settings, seller, log, script, progress)
    if as_json:
        counts = ("auctions", "bids", "wins", "spend", "unanswered", "refusals")
        print_json({count: getattr(played, count) for count in counts})
    else:
        print_parts(
            f"{played.auctions:,} auctions, {played.bids:,} bids, {played.wins:,} wins, "
            f"{amount(played.spend)} billed"
            + (f"; {played.unanswered:,} requests unanswered." if played.unanswered else "."),
            *(f"It threw out {count:,} bids: {reason}." for reason, count in played.refusals.items()),
            f"The server's own count is at {settings.own_url}/ and in: bidwell status {config}",
        )


def _secret(
    settings: "Settings", store: "Store", token: bool, api_token: bool, exchange: str | None, shop: str
) -> str:
    from bidwell.live.ledger.tokens import Tokens

    tokens = Tokens(store.secret)
    if exchange:
        return settings.exchange(exchange).token or tokens.bidding_token(exchange)
    if token:
        return settings.token or str(store.token)
    if api_token:
        if settings.api_tokens:
            raise InputError("the API's tokens are those under api_tokens in the settings file")
        return tokens.api_token()
    if shop not in (shops := {each.shop for each in settings.known_campaigns}):
        raise InputError(f"no campaign has the shop {shop!r}: give --shop as one of {sorted(shops)}")
    return tokens.postback_key(shop)


@contextmanager
def _opened(filed: "Settings", create: bool = False) -> Iterator[tuple["Settings", "Store"]]:
    """The store, and the settings with what the API has made and changed."""
    from bidwell.live.console.catalog import Catalog
    from bidwell.live.store.store import Store

    with closing(Store(filed.store, create=create)) as store:
        yield Catalog(store, filed).refresh().settings, store


def _require_extra() -> None:
    web = "fastapi", "httptools", "prometheus_client", "uvloop"
    require("serve", "alembic", "cryptography", "psycopg", "pycountry", "sqlalchemy", *web)


COMMANDS = [serve, status, report, exchange]
