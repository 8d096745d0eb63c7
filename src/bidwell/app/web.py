"""The app's routes. The page holds the files and the settings, and asks for each plan."""

import json
from dataclasses import replace
from datetime import timedelta
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from bidwell.app.accounts import Choices, Limits, OpenAccounts, UploadedAccount, read_account
from bidwell.app.guard import guard
from bidwell.app.wording import for_the_page, refusal
from bidwell.logs.exports.export import Export
from bidwell.logs.exports.vocabulary import platforms
from bidwell.planning.results import Plan
from bidwell.problem.errors import InputError
from bidwell.report.page import render
from bidwell.report.plan_decision import money
from bidwell.report.plan_file import plan_file
from bidwell.report.plan_page import plan_opening, plan_page, plan_title

MOST_FILES = 100
# Each download's suffix and layout.
DOWNLOADS = {"table": (".xlsx", "table"), "google": (".csv", "google"), "meta": (".xlsx", "meta")}


def web_app() -> Starlette:
    app = Starlette(
        routes=[
            Route("/accounts", _read, methods=["POST"]),
            Route("/accounts/{key}", _forget, methods=["DELETE"]),
            Route("/accounts/{key}/plan", _plan, methods=["POST"]),
            Route("/accounts/{key}/report", _report, methods=["POST"]),
            Route("/accounts/{key}/downloads/{kind}", _download, methods=["POST"]),
            Route("/report.css", _styles),
            Mount("/", StaticFiles(packages=[("bidwell.app", "static")], html=True)),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)],
        exception_handlers={InputError: _refuse, msgspec.DecodeError: _refuse},
    )
    app.state.accounts = OpenAccounts()
    return app


async def _read(request: Request) -> Response:
    async with request.form(max_files=MOST_FILES) as form:
        choices = msgspec.json.decode(str(form.get("choices", "{}")), type=Choices)
        exports, earlier = (
            [(each.filename or "", each.file) for each in form.getlist(field) if isinstance(each, UploadFile)]
            for field in ("files", "earlier")
        )
        account = await run_in_threadpool(read_account, exports, next(iter(earlier), None), choices)
    return JSONResponse(
        {"key": request.app.state.accounts.open(account), **_what_was_read(account.first_plan)}
    )


async def _forget(request: Request) -> Response:
    request.app.state.accounts.close(request.path_params["key"])
    return Response(status_code=204)


async def _plan(request: Request) -> Response:
    _, plan = await _planned(request)
    decision, sections = plan_opening(plan)
    html = decision + render("sections.html", sections=sections)
    return JSONResponse({"title": plan_title(plan), "html": html})


async def _report(request: Request) -> Response:
    account, plan = await _planned(request)
    page = await run_in_threadpool(plan_page, plan, account.source)
    return _attachment(page, f"plan-{plan.day}.html", [])


async def _download(request: Request) -> Response:
    if (kind := request.path_params["kind"]) not in DOWNLOADS:
        raise HTTPException(404)
    _, plan = await _planned(request)
    suffix, layout = DOWNLOADS[kind]
    content, notes = await run_in_threadpool(plan_file, plan, suffix, layout)
    return _attachment(content, f"plan-{plan.day}-{kind}{suffix}", notes)


async def _styles(request: Request) -> Response:
    sheets = (
        files("bidwell.report").joinpath(name).read_text("utf-8") for name in ("page.css", "decision.css")
    )
    return Response("".join(sheets), media_type="text/css")


async def _refuse(request: Request, error: Exception) -> Response:
    return JSONResponse(refusal(error if isinstance(error, InputError) else InputError(str(error))), 422)


async def _planned(request: Request) -> tuple[UploadedAccount, Plan]:
    if (account := request.app.state.accounts.use(request.path_params["key"])) is None:
        raise HTTPException(410, "These files have been forgotten. Send them again.")
    plan = await run_in_threadpool(account.plan, msgspec.json.decode(await request.body(), type=Limits))
    return account, replace(
        plan, notes=tuple(map(for_the_page, plan.notes)), checks=tuple(map(for_the_page, plan.checks))
    )


def _attachment(content: bytes, name: str, notes: list[str]) -> Response:
    shown = [note[:200] for note in notes[:40]] + ["…and more: see the table below."] * (len(notes) > 40)
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Bidwell-Notes": json.dumps(shown)}
    return Response(content, media_type="application/octet-stream", headers=headers)


def _what_was_read(plan: Plan) -> dict[str, Any]:
    export = plan.export
    keys = sorted({campaign.platform for campaign in export.campaigns})
    return {
        "rows": [_totals(export, key) for key in keys],
        "level": export.level,
        "goal": export.goal,
        "currency": export.currency,
        "settable": export.settable,
        "columns": export.headers,
        "headers": export.all_headers,
        "budget": plan.aims.budget,
        "roi": plan.total.today_revenue / (plan.judged_spend.today or 1),
        "worth_is_read": any(
            each.margin if export.goal == "revenue" else each.lead_value for each in export.campaigns
        ),
        "leads": [
            (name, each.lead_value)
            for name, each, lately in zip(export.names, export.campaigns, export.spent_lately, strict=True)
            if each.takes_lead_value and lately
        ],
        "imports": [key for key in ("google", "meta") if key in keys or keys == [""]],
    }


def _totals(export: Export, platform: str) -> list[str]:
    """What to compare with the platform's own figures."""
    own = np.array([campaign.platform == platform for campaign in export.campaigns])
    results = float(export.revenue[own].sum())
    days_behind = int((~export.covered[own]).sum(1).min()) * export.row_days
    return [
        (platforms()[platform].title if platform in platforms() else platform) or "Your table",
        money(float(export.spend[own].sum()), export.currency, cents=True),
        money(results, export.currency, cents=True)
        if export.goal == "revenue"
        else f"{round(results, 2):,.10g}",
        f"{own.sum():,}",
        f"{export.first_day} to {export.last_day - timedelta(days_behind)}",
    ]
