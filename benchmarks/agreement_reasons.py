"""Why a peer's cost differs from ours. A general reason holds only if the rest of the request then agrees."""

from collections.abc import Callable
from decimal import Decimal
from fnmatch import fnmatch
from typing import NamedTuple

from benchmarks.agreement_requests import genai_model
from billing.reading.times import DAY, as_datetime, to_instant

AGREE = "Agree"
UNEXPLAINED = "UNEXPLAINED"
_FLOAT_NOISE = Decimal("1e-12")


class Known(NamedTuple):
    """A difference between the bundled tables and a peer that has been looked into."""

    peer: str
    models: str
    reason: str
    when: Callable | None = None
    end: str = "2199-01-01"

    def covers(self, peer, request):
        return (
            self.peer in (peer.name, "both")
            and any(fnmatch(request.tariff.model.id, pattern) for pattern in self.models.split())
            and request.at < to_instant(self.end)
            and (self.when is None or self.when(request))
        )


def _all_day_off_peak(request):
    schedule = request.tariff.terms(request.at).schedule
    return bool(schedule and schedule.percent_off(request.at // DAY * DAY + 2 * 3600))


def _day_of_a_change(request):
    return any(
        version.start % DAY > 0 and 0 <= request.at - version.start // DAY * DAY < DAY
        for version in request.tariff.model.versions
    )


def _long_context(request):
    return any(request.counts.get("input", 0) > threshold for threshold in request.tariff.thresholds)


def _other_entry(request):
    return request.tier != "standard" and genai_model("openai", request.name)[1].id != request.tariff.model.id


def _peak_hours(request):
    return as_datetime(request.at).hour in (1, 2, 3, 6, 7, 8, 9)


def _cached(request):
    return any("cache_read" in meter for meter in request.quantities)


def _fast(request):
    return request.tier == "fast"


G, L = "genai-prices", "litellm"
KNOWN = (
    Known(G, "deepseek-*", "It charges DeepSeek's peak rate on weekends and holidays", _all_day_off_peak),
    Known(G, "deepseek-*", "It moves DeepSeek's price changes to midnight", _day_of_a_change),
    Known(
        G, "deepseek-v4-*", "It applies DeepSeek's latest peak rates to the past", _peak_hours, "2026-09-10"
    ),
    Known(G, "deepseek-v4-flash", "It backdates a cut in a cache rate", _cached, "2026-04-27"),
    Known(G, "claude-sonnet-5-5", "It backdates a cut in a cache rate", _cached, "2026-10-07"),
    Known(G, "o3", "It backdates a cut in a cache rate", _cached, "2025-06-10"),
    Known(G, "gemini-2.5-*", "It backdates Gemini 2.5's cache rate; we refuse", _cached, "2026-01-01"),
    Known(G, "gemini-3.6-flash", "It lacks Gemini 3.6 Flash's launch price", end="2026-08-20"),
    Known(
        G, "gpt-5*-codex* gpt-5*-chat-latest", "It lends a model its sibling's tiers; we refuse", _other_entry
    ),
    Known(
        "both", "claude-opus-4-[678]", "It has no dates for Opus's Fast mode; we refuse outside them", _fast
    ),
    Known("both", "claude-sonnet-4-[05]", "It lacks the band of Sonnet 4's 1M-context beta", _long_context),
    Known(G, "gemini-1.5-flash-8b", "It takes Gemini 1.5 Flash-8B for Flash"),
    Known(G, "gemini-omni-1.1-flash", "It lacks the rerouting of Gemini Omni 1.1 on 2026-12-03"),
    Known(G, "gpt-4o-mini-search-preview", "It takes this search model for GPT-4o mini"),
    Known(G, "gpt-4o-mini-search-preview", "It lends a model its sibling's tiers; we refuse", _other_entry),
    Known(
        L,
        "gemini-3.[678]-flash* gemini-flash-latest",
        "It lacks the rise of Gemini 3.6 to 3.8 Flash on 2027-01-01",
    ),
    Known(L, "gemini-robotics-er-2-*", "It lacks the rise of Gemini Robotics ER 2 on 2027-01-01"),
    Known(L, "gpt-4o-mini-tts", "It has a text output rate for a model that gives only audio"),
    Known(
        L, "gemini-2.5-pro-preview-tts", "It alone has a cache or audio rate for a speech model; we refuse"
    ),
    Known(L, "gemini-2.5-pro gemini-2.5-flash", "It lacks the rerouting of Gemini 2.5 on 2026-12-01"),
    Known(L, "deepseek-chat deepseek-reasoner", "It keeps V3.2's price for DeepSeek's retired names"),
    Known(
        L,
        "gemini-3.5-flash-lite gemini-flash-lite-latest",
        "It halves a batch cache rate that Google rounds",
        _cached,
    ),
    Known(
        L,
        "gemini-*-image",
        "It alone has a tier, cache or audio rate for a Gemini image model; we refuse",
        lambda request: request.tier in ("fast", "flex") or request.quantities.keys() - {"input", "output"},
    ),
)


def reason(book, peer, request, known=(), left_out=()):
    """`AGREE`, why the two costs differ, or `UNEXPLAINED`. None if the peer does not have the model."""
    theirs = peer.cost(request)
    if theirs is None:
        return None
    ours = request.cost(book)
    if ours is not None and abs(ours.total - theirs) <= ours.total * _FLOAT_NOISE:
        exact = ours.total == theirs or peer.name == "litellm"
        return AGREE if exact else "Its rate has a float's stray digits, such as 0.30000000000000004"

    def explained_by(text, **changes):
        rest = reason(book, peer, request._replace(**changes), known, left_out)
        return rest if rest == UNEXPLAINED else text

    verdict = "we refuse" if ours is None else "we have one"
    no_tier, no_rate = peer.lacks(request)
    if no_tier:
        return explained_by(f"It has no price for the tier then, and guesses; {verdict}", tier="standard")
    if no_rate:
        rest = {meter: n for meter, n in request.quantities.items() if meter not in no_rate}
        return explained_by(f"It has no rate for a meter, and uses another or $0; {verdict}", quantities=rest)
    if ours is None and (text := _refusal(request, left_out)):
        return text
    if text := _other_source(peer, request, left_out):
        return text
    fee = ours.card.rates.get("request", 0) if ours is not None else 0
    if fee and abs(ours.total - fee - theirs) <= ours.total * _FLOAT_NOISE:
        return "It leaves the fee for each request to another of its functions"
    fitting = (each for each in known if ("we refuse" in each.reason) == (ours is None))
    return next((each.reason for each in fitting if each.covers(peer, request)), UNEXPLAINED)


def _other_source(peer, request, left_out):
    """For a price that the merged tables took from the other source alone."""
    model, version = request.tariff.model, request.tariff.version(request.at)
    if not model.imported or not version or peer.name in version.source:
        return None
    if any((model.provider, name) in left_out for name in (model.id, request.name)):
        return "The sources disagree, or its entry cannot be used; we list that and take the other's price"
    if peer.name == G and genai_model(request.provider, request.name)[1].id != request.name:
        return "It takes the name for another model's; litellm lists the name itself"
    return None


def _refusal(request, left_out):
    model = request.tariff.model
    if (model.provider, model.id) in left_out:
        return "We refuse: that part of the model was left out of the import, and listed"
    if not left_out and request.at < min(version.start for version in model.versions):
        return "We refuse a date before the model's first known price"
    tier = request.tariff.terms(request.at).tiers.get(request.tier)
    if tier and not tier.long_context and _long_context(request):
        return "We refuse long context on a tier that has no price for it; it uses the short one"
    return None
