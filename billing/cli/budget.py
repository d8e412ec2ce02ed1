"""`billing budget`: see what budgets hold, and put holds right."""

from pathlib import Path
from typing import Annotated

import typer

from billing.cli.options import At, Json, Tables, print_json, print_table
from billing.errors import InputError
from billing.money import shown

app = typer.Typer()
budget = typer.Typer(help="See what a budget file holds, and correct its holds.", no_args_is_help=True)
app.add_typer(budget, name="budget")

File = Annotated[Path, typer.Argument(metavar="FILE", help="The budget file.")]


@budget.command()
def show(file: File, at: At = None, as_json: Json = False, tables: Tables = None) -> None:
    """Each budget's limit, and what is spent, held and remaining in the period."""
    from billing.budgets.budget import budgets_in

    standings = [each.standing(at) for each in budgets_in(file)]
    if as_json:
        return print_json([standing.to_dict() for standing in standings])
    columns = ("limit", "spent", "expired", "held", "remaining")
    print_table(
        ["Budget", "Period", "Limit", "Spent", "of which expired", "Held", "Remaining"],
        (
            [
                standing.name,
                standing.period,
                *(shown(getattr(standing, key), standing.currency) for key in columns),
            ]
            for standing in standings
        ),
    )


@budget.command()
def holds(
    file: File,
    closed: Annotated[bool, typer.Option("--all", help="Settled, released and corrected holds too.")] = False,
    as_json: Json = False,
    tables: Tables = None,
) -> None:
    """The holds that are still held, or have expired and count as spent."""
    from billing.budgets.budget import budgets_in

    found = [(each, entry) for each in budgets_in(file) for entry in each.holds(closed)]
    if as_json:
        return print_json(
            [{"budget": each.name, "currency": each.currency, **entry.to_dict()} for each, entry in found]
        )
    print_table(
        ["Hold", "Budget", "State", "Amount", "Reserved at", "Process", "Note"],
        (
            [
                entry.id,
                each.name,
                entry.state,
                shown(entry.amount, each.currency),
                entry.at,
                entry.pid,
                entry.note,
            ]
            for each, entry in found
        ),
    )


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
        if before := each.entry(hold):
            each.correct(hold, amount)
            after = each.entry(hold) or before
            if as_json:
                return print_json({"budget": each.name, "currency": each.currency, **after.to_dict()})
            new, old = shown(after.amount, each.currency), shown(before.amount, each.currency)
            return print(f"Hold {hold} of {each.name} now counts {new}, not {old}.")
    raise InputError(f"{file} has no hold {hold}; `billing budget holds --all` lists them")
