"""`bidwell serve`, `bidwell status` and `bidwell exchange`."""

import dataclasses
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bidwell.cli.common import AsJson, print_json, progress_bar
from bidwell.problem.errors import InputError, check_choice, check_count, check_number
from bidwell.problem.extras import require

Config = Annotated[Path, Argument(metavar="CONFIG.toml", help="The settings file.")]
Port = Annotated[int | None, Option(help="The server's port.", show_default="the file's, or 8080")]


def serve(
    config: Config,
    port: Port = None,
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

    serve(lambda: read_settings(config, port=port, workers=workers, shadow=shadow or None), render_dashboard)


def status(
    config: Config,
    token: Annotated[bool, Option("--token", help="Print the access token instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each campaign's budget, spend and holds. The server need not be running."""
    _require_extra()
    from bidwell.live.settings import read_settings
    from bidwell.live.status import read_status
    from bidwell.live.store.store import Store

    settings = read_settings(config)
    with closing(Store(settings.store)) as store:
        standings = read_status(settings, store, time.time())
    if token:
        secret = settings.token or store.token
        print_json({"token": secret}) if as_json else print(secret)
    elif as_json:
        print_json({"campaigns": [dataclasses.asdict(standing) for standing in standings]})
    else:
        from bidwell.report.status import status_grid, status_notes
        from bidwell.report.text import print_parts

        print_parts(status_grid(standings), *status_notes(standings))


def exchange(
    config: Config,
    logs: Annotated[
        list[Path] | None,
        Argument(metavar="[LOG]...", help="Auctions to play.", show_default="a simulated market"),
    ] = None,
    port: Port = None,
    auctions: Annotated[int, Option(help="The size of the simulated market.")] = 10_000,
    seconds: Annotated[float, Option(help="How long to take; 0 for as fast as possible.")] = 20.0,
    auction: Annotated[str, Option(metavar="second|first", help="What a win pays.")] = "second",
    loss_notices: Annotated[bool, Option(help="Tell the server of its losses.")] = True,
    as_json: AsJson = False,
) -> None:
    """Play a log or a simulated market against a running server. Its wins are booked as spend."""
    _require_extra()
    from bidwell.live.exchange import play
    from bidwell.live.settings import read_settings
    from bidwell.logs.reader import read_log
    from bidwell.markets.simulated import display_market
    from bidwell.problem.terms import AUCTIONS
    from bidwell.report.text import amount, print_parts

    check_choice("--auction", auction, AUCTIONS)
    seconds, settings = check_number("--seconds", seconds, high=1e7), read_settings(config, port=port)
    if settings.exposed:
        raise InputError(
            "this would book made-up wins on a server that real exchanges can reach: use one on loopback"
        )
    log = read_log(logs) if logs else display_market(check_count("--auctions", auctions, high=1e7))
    with progress_bar("Selling") as progress:
        played = play(
            settings, log, seconds=seconds, auction=auction, loss_notices=loss_notices, progress=progress
        )
    if as_json:
        counts = {name: getattr(played, name) for name in ("auctions", "bids", "wins", "spend", "unanswered")}
        print_json(counts)
    else:
        print_parts(
            f"{played.auctions:,} auctions, {played.bids:,} bids, {played.wins:,} wins, "
            f"{amount(played.spend)} billed"
            + (f"; {played.unanswered:,} requests unanswered." if played.unanswered else "."),
            f"The server's own count is at {settings.own_url}/ and in: bidwell status {config}",
        )


def _require_extra() -> None:
    require("serve", "httptools", "prometheus_client", "psycopg", "sqlalchemy", "uvloop")


COMMANDS = [serve, status, exchange]
