"""Who makes which models, and what each provider calls its tiers."""

import re
from functools import cache

from billing.tables.loading import bundled_documents

# A bare model id means its maker's own API. Several makers also host other firms' models.
_OWN_MODELS = {
    "ai21": "j2|jamba",
    "anthropic": "claude",
    "cohere": "command|embed|rerank|c4ai|parse",
    "deepseek": "deepseek",
    "elevenlabs": "eleven|scribe",
    "google": "gemini|gemma|genie|imagen|learnlm|lyria|nano-banana|veo",
    "meta": "muse",
    "minimax": "minimax|m2-",
    "mistral": r"(open-|labs-)?\w+(stral|xtral)",
    "moonshotai": "kimi|moonshot",
    "openai": "(?!gpt-oss)",
    "perplexity": "sonar|pplx",
    "typesafe": "jev",
    "voyageai": "voyage",
    "x-ai": "grok",
    "zai": "glm",
}

# What responses call the tiers, where the sources call them something else.
_TIER_NAMES = {
    "groq": {"on_demand": "standard"},
    "google-vertex": {"on_demand": "standard", "on_demand_priority": "priority", "on_demand_flex": "flex"},
}


@cache
def tier_names(provider: str) -> dict[str, str]:
    """The tier that each other name stands for, as in the bundled table: OpenAI's `priority` is `fast`."""
    headers = (table.header for table in bundled_documents() if table.provider == provider)
    return next((header.get("tier_names") for header in headers), _TIER_NAMES.get(provider)) or {}


def tier_name(provider: str, name: str) -> str:
    return tier_names(provider).get(name, name)


def makes(provider: str, model: str) -> bool:
    """Whether the provider is the model's maker: `makes("google", "claude-3-opus")` -> False."""
    own = _OWN_MODELS.get(provider)
    return own is not None and re.match(own, model, re.IGNORECASE) is not None
