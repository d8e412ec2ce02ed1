"""Random requests, and what each of the two peers charges for one."""

import warnings
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from random import Random
from typing import NamedTuple

from billing.errors import UnpricedError
from billing.meters import METERS
from billing.pricing.tariff import Tariff
from billing.reading.times import DAY, as_datetime, to_instant

START, TODAY, END = map(to_instant, ("2025-01-01", "2027-01-02", "2027-06-01"))

GENAI_COUNTS = {
    "input": "input_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
    "cache_write_1h": "cache_write_1h_tokens",
    "audio_input": "input_audio_tokens",
    "image_input": "input_image_tokens",
    "video_input": "input_video_tokens",
    "audio_cache_read": "cache_audio_read_tokens",
    "image_cache_read": "cache_image_read_tokens",
    "output": "output_tokens",
    "audio_output": "output_audio_tokens",
    "image_output": "output_image_tokens",
    "video_output": "output_video_tokens",
    "web_search": "web_searches",
    "file_search": "storage_searches",
    "character": "input_characters",
    "page": "input_document_pages",
    "annotated_page": "input_annotated_document_pages",
    "audio_second": "input_audio_seconds",
}
LITELLM_METERS = {
    "input": "input_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
    "cache_write_12h": "cache_creation_input_token_cost_above_12hr",
    "audio_input": "input_cost_per_audio_token",
    "output": "output_cost_per_token",
    "audio_output": "output_cost_per_audio_token",
}


class Request(NamedTuple):
    tariff: Tariff
    name: str
    at: int
    tier: str
    quantities: dict
    region: str | None = None

    @property
    def provider(self):
        return self.tariff.model.provider

    @property
    def counts(self):
        """By meter, each including the meters within it."""
        counts = {}
        for meter, quantity in self.quantities.items():
            while meter:
                counts[meter] = counts.get(meter, 0) + quantity
                meter = METERS[meter].within
        return counts

    def cost(self, book):
        """Our cost, or None if we refuse to name one."""
        columns = {METERS[meter].column: count for meter, count in self.counts.items()}
        try:
            at = as_datetime(self.at)
            return book.price(
                self.name, provider=self.provider, at=at, tier=self.tier, region=self.region, **columns
            )
        except UnpricedError:
            return None


def random_request(random: Random, tariff: Tariff, meters, start=START, end=END) -> Request:
    """One of the model's names, tiers and meters, often within a second of a change or a token of a band."""
    model = tariff.model
    if random.random() < 0.98:
        start = min(max(start, min(version.start for version in model.versions)), end - 1)
    changes = [version.start for version in model.versions if start < version.start < end]
    at = random.randrange(start, end)
    if random.random() < 0.3 and (edges := [*changes, *tariff.edges(at, min(end, at + DAY))]):
        at = random.choice(edges) - random.randrange(2)
    try:
        terms = tariff.terms(at)
    except UnpricedError:
        return Request(tariff, model.id, at, "standard", {"input": 1000})
    tiers = [name for name, tier in terms.tiers.items() if not (tier.prepaid or tier.unpriced)]
    # Now and then a tier or a meter that we do not price, which shows whether we have dropped one.
    speedy = "fast" if model.provider == "anthropic" else tariff.tier_name("priority")
    stray = random.random() < 0.1
    tier = random.choice(["batch", "flex", speedy] if stray else ["standard", "standard", *tiers])
    priced = [meter for meter in meters if meter in terms.rates or meter in terms.times_input]
    if "input" in priced and random.random() < 0.1:
        priced += [random.choice(["cache_read", "cache_write", "audio_input"])]
    quantities = {
        meter: random.randint(1, 8000 if METERS[meter].is_tokens else 9)
        for meter in priced
        if meter in ("input", "output") or random.random() < 0.5
    }
    if tariff.thresholds and "input" in quantities and random.random() < 0.6:
        others = sum(
            n for meter, n in quantities.items() if METERS[meter].kind == "input" and meter != "input"
        )
        quantities["input"] = max(1, random.choice(tariff.thresholds) + random.choice([0, 1, 5000]) - others)
    name = random.choice([model.id, model.id, *model.aliases])
    is_cloud = model.provider in ("aws", "aws-mantle", "azure")
    region = random.choice([None, *terms.regions]) if is_cloud else None
    return Request(tariff, name, at, tier, quantities, region)


@cache
def genai_model(provider_id, name):
    """The provider and the model that genai-prices takes a name for, or that have it as their id."""
    from genai_prices.data import providers

    for provider in providers:
        if provider.id == provider_id:
            model = provider.find_model(name) or next((m for m in provider.models if m.id == name), None)
            return model and (provider, model)
    return None


def genai_context(request):
    """The request options under which genai-prices files this tier, if it has them for the model."""
    _, model = genai_model(request.provider, request.name)
    names = {request.tier, *["priority"] * (request.tier == "fast")}
    moment = as_datetime(request.at)
    for variant in model.price_variants or ():
        if names & set(variant.when.values()) and (
            not variant.constraint or variant.constraint.active(moment)
        ):
            return variant.when
    return None


def genai_lacks(request):
    """Whether genai-prices has no rates for the tier, and the meters that have no rate of their own there."""
    from billing.upkeep.importers.genai_prices import UNITS

    _, model = genai_model(request.provider, request.name)
    context, moment = genai_context(request), as_datetime(request.at)
    prices = model.get_prices(moment)
    if context:
        variants = [v for v in model.price_variants if v.when == context]
        active = [v.prices for v in variants if not v.constraint or v.constraint.active(moment)]
        keys = {key for own in active for key in vars(own)} | {k for k in vars(prices) if "mtok" not in k}
    stated = {UNITS[key][0] for key in (keys if context else vars(prices)) if key in UNITS}
    return request.tier != "standard" and not context, request.quantities.keys() - stated


def genai_cost(request) -> Decimal | None:
    from genai_prices import Usage

    if request.region or not (found := genai_model(request.provider, request.name)):
        return None
    counts = request.counts
    for modality in ("audio", "image"):
        # There, a modality's input includes its cached part.
        if cached := counts.get(f"{modality}_cache_read"):
            counts[f"{modality}_input"] = counts.get(f"{modality}_input", 0) + cached
    usage = {GENAI_COUNTS[meter]: count for meter, count in counts.items()}
    if "cache_read" in counts:
        for modality in ("audio", "image"):
            usage.setdefault(f"cache_{modality}_read_tokens", 0)
    if "audio_second" in counts:
        usage["audio_seconds"] = counts["audio_second"]
    provider, model = found
    return model.calc_price(
        Usage(**usage),
        provider,
        genai_request_timestamp=as_datetime(request.at),
        price_context=genai_context(request),
    ).total_price


@cache
def litellm_keys():
    """litellm's key for each provider and model, under our names."""
    import litellm

    from billing.tables.names import litellm_provider, without_provider

    keys = {}
    for key, entry in sorted(litellm.model_cost.items(), key=lambda item: ("/" not in item[0], item[0])):
        provider = litellm_provider(str(entry.get("litellm_provider")))
        keys.setdefault((provider, without_provider(key, provider)), key)
    return keys


def litellm_entry(request):
    import litellm

    key = litellm_keys().get((request.provider, "/".join(filter(None, [request.region, request.name]))))
    return key and {**litellm.model_cost[key], "key": key}


def litellm_lacks(request):
    """Whether litellm has no rates for the tier, and the meters for which it has no rate of their own."""
    entry = litellm_entry(request)
    speed = request.tier in (entry.get("provider_specific_entry") or {})
    suffix = "" if speed else {"standard": "", "batch": "_batches", "fast": "_priority"}.get(request.tier)
    suffix = f"_{request.tier}" if suffix is None else suffix
    stated = {
        meter
        for meter, key in LITELLM_METERS.items()
        if entry.get(key + suffix)
        or (not suffix and any(step.get(key) for step in entry.get("tiered_pricing") or ()))
    }
    return bool(suffix) and not stated, request.quantities.keys() - stated


def litellm_cost(request) -> Decimal | None:
    """litellm keeps no past prices, but it takes the time of day for its off-peak ones."""
    from litellm.cost.shared.token_cost import generic_cost_per_token
    from litellm.cost_calculator import batch_cost_calculator
    from litellm.types.utils import Usage

    if not (entry := litellm_entry(request)):
        return None
    count = request.counts.get
    hour, half_day = count("cache_write_1h", 0), count("cache_write_12h", 0)
    lifetimes = {
        "ephemeral_5m_input_tokens": count("cache_write", 0) - hour - half_day,
        "ephemeral_1h_input_tokens": hour,
        "ephemeral_12h_input_tokens": half_day,
    }
    with warnings.catch_warnings(action="ignore"):
        usage = Usage(
            prompt_tokens=count("input", 0),
            completion_tokens=count("output", 0),
            prompt_tokens_details={
                "cached_tokens": count("cache_read"),
                "cache_creation_tokens": count("cache_write"),
                "cache_creation_token_details": lifetimes if hour or half_day else None,
                "audio_tokens": count("audio_input"),
            },
            completion_tokens_details={"audio_tokens": count("audio_output")},
        )
    # The rates come from `entry`, under a neutral name: looking some providers up makes litellm sign in to
    # them. Only xAI changes the arithmetic, as its bands start at the threshold.
    provider = "xai" if request.provider == "x-ai" else "openai"
    call = {"model": "unlisted", "custom_llm_provider": provider, "usage": usage, "model_info": entry}
    if request.tier == "batch":
        return Decimal(sum(batch_cost_calculator(**call)))
    dollars = sum(
        generic_cost_per_token(**call, service_tier=request.tier, current_time=as_datetime(request.at))
    )
    speed = (entry.get("provider_specific_entry") or {}).get(request.tier, 1)
    return Decimal(dollars * speed)


class Peer(NamedTuple):
    name: str
    meters: dict
    period: tuple[int, int]
    cost: Callable
    lacks: Callable


GENAI_PRICES = Peer("genai-prices", GENAI_COUNTS, (START, END), genai_cost, genai_lacks)
LITELLM = Peer("litellm", LITELLM_METERS, (TODAY, TODAY + 7 * DAY), litellm_cost, litellm_lacks)
