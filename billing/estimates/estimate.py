"""What a request will cost, with a floor and a ceiling."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from billing.estimates.advice import advice
from billing.estimates.bounds import bands_of, ceiling, floor, likely
from billing.estimates.job import USUAL_HORIZON, Job, read_job
from billing.estimates.outlook import Prospect
from billing.estimates.prompt import TokenCount
from billing.estimates.vocabulary import VOCABULARIES, how_to_get
from billing.meters import METERS
from billing.money import shown
from billing.pricing.book import PriceBook
from billing.pricing.cost import Cost
from billing.pricing.explanation import quantity_shown, rate_shown, rate_unit
from billing.reading.times import When, iso
from billing.render.display import html_notes, html_table, text_table

_HEADER = ("", "Total", "Tier", "Meter", "Quantity", "Rate", "Amount")
_METHODS = {"given": "as given", "bytes": "from their bytes, with no tokenizer"}


@dataclass(slots=True, eq=False, repr=False)
class Estimate:
    """The real cost lies from `low` to `high`. Each cost has its lines, and its reasons as `assumptions`."""

    high: Cost | None
    unbounded: tuple[str, ...]  # why `high` is None, and what to set
    job: Job
    # A budget reads only the ceiling, so the other two are worked out when they are first read.
    _bands: tuple[Prospect, ...]
    _low: Cost | None = None
    _expected: Cost | None = None

    @property
    def low(self) -> Cost:
        if self._low is None:
            self._low = floor(self.job, self._bands)
        return self._low

    @property
    def expected(self) -> Cost:
        if self._expected is None:
            self._expected = likely(self.job, self._bands)
        return self._expected

    @property
    def provider(self) -> str:
        return self.job.tariff.model.provider

    @property
    def model(self) -> str:
        return self.job.tariff.model.id

    @property
    def currency(self) -> str:
        return (self.high or self.low).currency

    @property
    def endpoint(self) -> str:
        return self.job.endpoint

    @property
    def at(self) -> int:
        return self.job.at

    @property
    def input_tokens(self) -> TokenCount:
        return self.job.tokens

    @property
    def notes(self) -> tuple[str, ...]:
        """What the sender should know, whatever the request turns out to cost."""
        return tuple(_notes(self.job))

    @property
    def advice(self) -> tuple[str, ...]:
        """Changes that would lower the expected cost or the ceiling, each with its figure."""
        return tuple(advice(self.job, self.expected, self.high))

    def explain(self) -> str:
        """The three costs with their lines, then the reasons, notes and advice."""
        sections = [
            "\n".join([f"{title}:", *(f"  {line}" for line in lines)]) for title, lines in self._sections()
        ]
        return "\n\n".join(
            [f"{self._title()}\n{self._count()}", text_table(_HEADER, self._rows()), *sections]
        )

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`, with every amount as a plain decimal string."""
        return {
            "provider": self.provider,
            "model": self.model,
            "endpoint": self.endpoint,
            "at": iso(self.at),
            "within_seconds": self.job.within,
            "currency": self.currency,
            "input_tokens": self.input_tokens._asdict(),
            **{name: cost.to_dict() if cost else None for name, cost in self._costs().items()},
            "unbounded": list(self.unbounded),
            "notes": list(self.notes),
            "advice": list(self.advice),
        }

    def __str__(self) -> str:
        return f"{self.expected} expected, from {self.low} to {self.high or 'no ceiling'}"

    def __repr__(self) -> str:
        return f"<Estimate {self}>"

    def _repr_html_(self) -> str:
        sections = (
            f"<p><strong>{title}</strong></p>{html_notes(lines)}" for title, lines in self._sections()
        )
        table = html_table(_HEADER, self._rows(), f"{self._title()}: {self}")
        return table + html_notes([self._count()]) + "".join(sections)

    def _costs(self) -> dict[str, Cost | None]:
        return {"low": self.low, "expected": self.expected, "high": self.high}

    def _title(self) -> str:
        return f"{self.model} at {self.provider}, {self.endpoint}, {iso(self.at)}"

    def _count(self) -> str:
        low, expected, high, method = self.input_tokens
        spread = "" if low == high else f" ({low:,} to {'no limit' if high is None else f'{high:,}'})"
        return f"Input tokens: {expected:,}{spread}, {_METHODS.get(method, f'counted with {method}')}"

    def _rows(self) -> Iterator[list[str]]:
        for name, cost in self._costs().items():
            lead = [name.title(), str(cost or "-"), cost.tier or "" if cost else ""]
            if not cost or not cost.lines:
                yield [*lead, "", "", "", ""]
                continue
            for meter, quantity, rate, amount, _ in cost.lines:
                price = f"{rate_shown(meter, rate, cost.currency)} per {rate_unit(meter)}"
                yield [
                    *lead,
                    METERS[meter].label,
                    quantity_shown(quantity),
                    price,
                    shown(amount, cost.currency),
                ]
                lead = ["", "", ""]

    def _sections(self) -> list[tuple[str, list[str]]]:
        reasons = {name: _reasons(cost) for name, cost in self._costs().items() if cost}
        shared = [line for line in reasons["low"] if all(line in lines for lines in reasons.values())]
        sections = [
            *(
                (name.title(), [line for line in lines if line not in shared])
                for name, lines in reasons.items()
            ),
            ("There is no ceiling, because", list(self.unbounded)),
            ("Notes", [*self.notes, *shared]),
            ("Advice", list(self.advice)),
        ]
        return [(title, lines) for title, lines in sections if lines]


def estimate(
    book: PriceBook,
    request: Any,
    input_tokens: int | None = None,
    provider: str | None = None,
    at: When = None,
    *,
    output_tokens: int | None = None,
    cached_tokens: int | None = None,
    within: int | timedelta = USUAL_HORIZON,
    default_tier: str | None = None,
    region: str | None = None,
    project: str | None = None,
    endpoint: str | None = None,
) -> Estimate:
    """The cost of a Chat Completions, Responses or Messages body, sent up to `within` seconds after `at`.

    `input_tokens` is an exact count of the whole input, with what the body only refers to. `output_tokens`
    and `cached_tokens` are hints, which move only `expected`.

    >>> request = {"model": "gpt-5.6-sol", "input": "...", "max_output_tokens": 1_000, "service_tier": "fast"}
    >>> billing.estimate(request, input_tokens=10_000, at="2026-10-15")
    <Estimate $0.12 expected, from $0.004 to $0.14>
    """
    job = read_job(
        book, request, input_tokens, provider, at, endpoint, within,
        region, project, default_tier, output_tokens, cached_tokens,
    )  # fmt: skip
    bands = bands_of(job)
    high = ceiling(job, bands)
    if isinstance(high, Cost):
        return Estimate(high, (), job, bands)
    # A rate may be missing. If the other two costs need it, that is raised now.
    return Estimate(None, high, job, bands, floor(job, bands), likely(job, bands))


def _reasons(cost: Cost) -> list[str]:
    rules = [
        f"{step.text}." for charge in cost.charges for step in charge.card.steps[1:] if step.kind != "tier"
    ]
    return [*rules, *cost.assumptions]


def _notes(job: Job) -> Iterator[str]:
    model, tokens = job.tariff.model, job.tokens
    if model.status == "deprecated":
        yield f"{model.id} is deprecated and may be retired; choose an active model for new work."
    if tokens.method != "given" and tokens.expected == model.context_window:
        yield f"The input is probably over the context window, {tokens.expected:,} tokens."
    if model.max_output_tokens and (job.output_limit or 0) > model.max_output_tokens:
        yield f"The output limit is above the model's, {model.max_output_tokens:,}, and may be refused."
    if model.tokenizer in VOCABULARIES and tokens.method == "bytes":
        yield f"The input was counted without a tokenizer. For closer bounds, {how_to_get(model.tokenizer)}"
