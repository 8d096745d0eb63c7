"""The planner's messages for someone who has a page, and no command line."""

import re
from typing import Any

from bidwell.logs.exports.amounts import UnclearUnitError
from bidwell.logs.exports.columns import MissingColumnError
from bidwell.logs.tables.numbers import UnclearNumberError
from bidwell.logs.tables.times import UnclearDateError
from bidwell.problem.errors import InputError

_FIELDS = {
    " with --goal conversions or --max-cpa": "",
    "with --goal conversions": "for conversions",
    'give --by "Ad set name"': "choose “Plan by: Ad set name”",
    "give --goal conversions": "choose “Get the most: conversions”",
    "give --goal revenue": "choose “Get the most: revenue”",
    "give --column status=NAME": "choose it under “Change the columns”",
    "give --column budget=NAME": "choose it under “Change the columns”",
    "give --column impression_share=NAME": "choose it under “Change the columns”",
    "--budget": "the daily budget",
    "--min-roi": "the floor on return",
    "--max-cpa": "the limit per conversion",
    "--margin": "your margin",
    "--lead-value NAME=AMOUNT for each": "your table a Lead value column",
    ": --lead-value NAME=AMOUNT": " under “What is a lead worth?”",
    "--exclude": "the days to leave out",
    "--sale": "its days under “Sales”, such as",
    "--sale-lift": "how much more it earns, under “Sales”",
}
_FIELD = "|".join(f"{re.escape(option)}(?![\\w-])" for option in _FIELDS)
ROLES = {
    "date": "the day",
    "campaign": "the campaign",
    "spend": "spend",
    "revenue": "revenue",
    "conversions": "conversions",
}


def for_the_page(message: str) -> str:
    """Options become the page's fields. A sentence or clause about any other option is left out."""
    first, *rest = re.split(
        r"(?<=[.;]) |,(?= or [^,;]*--)", re.sub(_FIELD, lambda found: _FIELDS[found[0]], message)
    )
    text = " ".join([first, *(part.strip() for part in rest if not re.search(r" --[a-z]", part))])
    return text.rstrip(".;") + "."


def refusal(error: InputError) -> dict[str, Any]:
    """The message; and where the user can settle the matter, a question with the choices for each answer."""
    answers: dict[str, dict[str, Any]]
    if isinstance(error, MissingColumnError) and "target_spend" in error.headers:
        return {"error": "One of these files is a plan. Remove it, and give it as “An earlier plan” below."}
    if isinstance(error, MissingColumnError):
        role = error.roles[0]
        question = f"Which column holds {ROLES[role]}?"
        answers = {header: {"columns": {role: [header]}} for header in error.headers[:200]}
        if role == "revenue":
            answers = {"None: plan for conversions": {"goal": "conversions"}} | answers
    elif isinstance(error, UnclearUnitError):
        question = f"What unit is “{error.header}” in?"
        answers = {
            "Micros (millionths)": {"columns": {"spend_micros": [error.header]}},
            "Whole units of my currency": {"columns": {"spend": [error.header]}},
        }
    elif isinstance(error, UnclearDateError):
        question = "Which comes first in these dates?"
        answers = {"The day": {"date_order": "dmy"}, "The month": {"date_order": "mdy"}}
    elif isinstance(error, UnclearNumberError):
        question = "How is one and a half written in these files?"
        answers = {"1.5": {"decimal": "."}, "1,5": {"decimal": ","}}
    elif "--goal conversions" in str(error):
        question = "Plan for conversions?"
        answers = {"Yes": {"goal": "conversions"}}
    else:
        return {"error": for_the_page(str(error))}
    message = for_the_page(str(error).partition(" Its columns are")[0])
    return {"error": message, "question": question, "answers": list(answers.items())}
