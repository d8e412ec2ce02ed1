"""`billing budget`: see what budgets hold, and put holds right."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from billing.cli.options import At, Json, Tables, print_json
from billing.errors import InputError
from billing.money import shown
from billing.render.report import Column, Table, Value
from billing.render.text import table_lines

app = typer.Typer()
budget = typer.Typer(help="See what a budget file holds, and correct its holds.", no_args_is_help=True)
app.add_typer(budget, name="budget")

File = Annotated[Path, typer.Argument(metavar="FILE", help="The budget file.")]


@budget.command()
def show(file: File, at: At = None, as_json: Json = False, tables: Tables = None) -> None:
    """Each budget's limit, and what is spent, held and remaining in the period."""
    from billing.budgets.budget import budgets_in

    balances = [each.standing(at) for each in budgets_in(file)]
    if as_json:
        return print_json([asdict(balance) for balance in balances])
    rows: list[list[Value]] = []
    for each in balances:
        amounts = (each.limit, each.spent, each.expired, each.held, each.remaining)
        rows.append([each.name, each.period, *(shown(amount, each.currency) for amount in amounts)])
    _print_table(["Budget", "Period", "Limit", "Spent", "of which expired", "Held", "Remaining"], rows)


@budget.command()
def holds(
    file: File,
    closed: Annotated[bool, typer.Option("--all", help="Settled, released and corrected holds too.")] = False,
    as_json: Json = False,
    tables: Tables = None,
) -> None:
    """The holds that are still held, or have expired and count as spent."""
    from billing.budgets.budget import budgets_in

    found = [(each, hold) for each in budgets_in(file) for hold in each.holds(closed)]
    if as_json:
        return print_json(
            [{"budget": each.name, "currency": each.currency, **hold._asdict()} for each, hold in found]
        )
    rows: list[list[Value]] = [
        [hold.id, each.name, hold.state, shown(hold.amount, each.currency), hold.at, hold.pid, hold.note]
        for each, hold in found
    ]
    _print_table(["Hold", "Budget", "State", "Amount", "Reserved at", "Process", "Note"], rows)


@budget.command()
def correct(
    file: File,
    hold: Annotated[int, typer.Argument(metavar="HOLD", help="The hold's number.")],
    amount: Annotated[str, typer.Argument(metavar="AMOUNT", help="What it really cost; 0 frees it.")],
    as_json: Json = False,
    tables: Tables = None,
) -> None:
    """Set what a hold really cost."""
    from billing.budgets.budget import budgets_in

    for each in budgets_in(file):
        if before := each.find_hold(hold):
            each.correct(hold, amount)
            after = each.find_hold(hold) or before
            if as_json:
                return print_json({"budget": each.name, "currency": each.currency, **after._asdict()})
            new, old = shown(after.amount, each.currency), shown(before.amount, each.currency)
            return print(f"Hold {hold} of {each.name} now counts {new}, not {old}.")
    raise InputError(f"{file} has no hold {hold}; `billing budget holds --all` lists them")


def _print_table(headings: list[str], rows: list[list[Value]]) -> None:
    """The amounts come as text, since each budget has its own currency."""
    print(*table_lines(Table("", [Column(heading) for heading in headings], rows), ""), sep="\n")
