"""Several callers of one pacer: each one's steps, and the allowances that are out and not yet reported."""

from msgspec import Struct

from bidwell.problem.errors import InputError

MOST_CALLERS = 100
MOST_UNNAMED = 8
MOST_REFUSED = 1000


class ConflictError(InputError):
    """The call does not fit the pacer's state."""

    status = 409


class Caller(Struct):
    """One name. Those that give none share the name "", and may then have several allowances out."""

    steps: int = 0
    digest: str = ""  # Of the last step's body; empty if it is not known.
    answer: str = ""
    allowances: list[float] = []  # The oldest first.


class Callers(Struct):
    by_name: dict[str, Caller] = {}
    # What was paid in results that were refused for their step number, by their digests. It has been spent.
    refused: dict[str, float] = {}

    def named(self, name: str) -> Caller:
        if name not in self.by_name and len(self.by_name) >= MOST_CALLERS:
            raise ConflictError(f"this pacer has {MOST_CALLERS} callers already: use their names again")
        return self.by_name.setdefault(name, Caller())

    def refuse(self, digest: str, paid: float) -> None:
        if len(self.refused) >= MOST_REFUSED and digest not in self.refused:
            self.refused[""] = self.refused.get("", 0.0) + paid
        elif paid:
            self.refused[digest] = paid

    def count_out(self) -> int:
        return sum(allowance > 0 for caller in self.by_name.values() for allowance in caller.allowances)

    def money_out(self) -> float:
        allowed = sum(sum(caller.allowances) for caller in self.by_name.values())
        return allowed + sum(self.refused.values())
