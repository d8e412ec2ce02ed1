"""A budget's balance for one period, and the message for a reservation that does not fit in it."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from billing.meters import METERS
from billing.money import shown
from billing.pricing.cost import Cost


@dataclass(frozen=True)
class Balance:
    """One period of a budget at one moment. `spent` includes `expired`."""

    name: str
    period: str
    currency: str
    limit: Decimal
    spent: Decimal
    expired: Decimal
    held: Decimal
    remaining: Decimal


def refusal(balance: Balance, amount: Decimal, ceiling: object) -> str:
    """A ceiling is often far above the likely cost, so the message says what makes it so."""
    money = partial(shown, currency=balance.currency)
    period = "" if balance.period == "total" else f" for {balance.period}"
    lines = [
        f"budget {balance.name!r} cannot hold {money(amount)}: {money(balance.remaining)} of "
        f"{money(balance.limit)} is left{period} ({money(balance.spent)} spent, {money(balance.held)} held)."
    ]
    if isinstance(ceiling, Cost):
        parts = (
            f"{METERS[line.meter].label.lower()} {line.quantity:,} ({money(line.amount)})"
            for line in ceiling.lines
        )
        lines.append(f"That is the most that the request can cost: {', '.join(parts)}.")
        lines += dict.fromkeys(f"  {note}" for charge in ceiling.charges for note in charge.notes)
    if balance.expired:
        lines.append(
            f"{money(balance.expired)} of what is spent is expired holds; see `billing budget holds`."
        )
    return "\n".join([*lines, "Ask for less, or raise the budget's limit."])
