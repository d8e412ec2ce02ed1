"""What a budget reports: where a period stands, its holds, and why a reservation does not fit."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Literal

from billing.meters import METERS
from billing.money import plain, shown
from billing.pricing.cost import Cost


@dataclass(frozen=True)
class Standing:
    """One period of a budget at one moment. `spent` includes `expired`."""

    name: str
    period: str
    currency: str
    limit: Decimal
    spent: Decimal
    expired: Decimal
    held: Decimal
    remaining: Decimal

    def to_dict(self) -> dict[str, Any]:
        return _as_json(self)


@dataclass(frozen=True)
class Entry:
    """A hold as the file has it. `amount` is what it now counts for against the limit."""

    id: int
    period: str
    state: Literal["held", "expired", "settled", "released", "corrected"]
    reserved: Decimal
    amount: Decimal
    at: str
    pid: int
    note: str

    def to_dict(self) -> dict[str, Any]:
        return _as_json(self)


def refusal(standing: Standing, amount: Decimal, ceiling: object) -> str:
    """A ceiling is often far above the likely cost, so the message says what makes it so."""

    def money(figure: Decimal) -> str:
        return shown(figure, standing.currency)

    period = "" if standing.period == "total" else f" for {standing.period}"
    lines = [
        f"budget {standing.name!r} cannot hold {money(amount)}: {money(standing.remaining)} of "
        f"{money(standing.limit)} is left{period} ({money(standing.spent)} spent, "
        f"{money(standing.held)} held)."
    ]
    if isinstance(ceiling, Cost):
        parts = (
            f"{METERS[line.meter].label.lower()} {line.quantity:,} ({money(line.amount)})"
            for line in ceiling.lines
        )
        lines.append(f"That is the most that the request can cost: {', '.join(parts)}.")
        lines += dict.fromkeys(f"  {note}" for charge in ceiling.charges for note in charge.notes)
    if standing.expired:
        lines.append(
            f"{money(standing.expired)} of what is spent is expired holds; see `billing budget holds`."
        )
    return "\n".join([*lines, "Ask for less, or raise the budget's limit."])


def no_ceiling(reasons: Iterable[str]) -> str:
    return f"the request has no ceiling, because {'; and '.join(reasons)}"


def _as_json(record: Standing | Entry) -> dict[str, Any]:
    return {
        key: plain(value) if isinstance(value, Decimal) else value for key, value in asdict(record).items()
    }
