"""What set a bid's price, or why there is no bid. Kernels use the numbers, and users see the words."""

from bidwell.engine.limits import LIMIT_NAMES

_OWN_CHOICES = ("strategy", "budget pace", "roi pace", "prices seen", "bills follow bid")
_OTHERS = ("max_bid", "cap", "floor", "no value", "outside flight")
REASONS = (*_OWN_CHOICES, *_OTHERS, *LIMIT_NAMES, "no outcome yet")
REASON_COUNT = len(REASONS)
STRATEGY, BUDGET_PACE, ROI_PACE, PRICES_SEEN, BILLS_FOLLOW_BID = map(REASONS.index, _OWN_CHOICES)
MAX_BID, CAP, FLOOR, NO_VALUE, OUTSIDE_FLIGHT = map(REASONS.index, _OTHERS)
FIRST_LIMIT = REASONS.index(LIMIT_NAMES[0])  # The others follow, row by row.
STAKE = REASONS.index("no outcome yet")
