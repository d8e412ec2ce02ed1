"""The marks by which a record shows that Bedrock, Vertex AI or Azure served it."""

from typing import Any

from billing.pricing.usage import Usage
from billing.sources.paths import fields
from billing.tables.spellings import BEDROCK, ROUTER, plainest

# By the start of a response's id.
CLOUD_OF_ID = {"msg_bdrk_": "aws", "msg_vrtx_": "google-vertex"}
ID_START = 9
_CLOUD_OF_VERSION = {"bedrock": "aws", "vertex": "google-vertex"}


def cloud_of_request(request: Any) -> str | None:
    body = fields(request)
    if body.get("modelId"):
        return "aws"
    version = body.get("anthropic_version")
    return _CLOUD_OF_VERSION.get(version.partition("-")[0]) if isinstance(version, str) else None


def add_requested_model(usage: Usage, model: str) -> None:
    """The request names another model than its response does, and may say more about the price."""
    named = plainest(model)
    if named.provider in BEDROCK and "prompt-router/" not in model:
        # Only the request has Bedrock's own id, with the profile that sets the price.
        served = usage.model
        usage.model = model
        usage.extra = tuple(
            part.replace(model=model) if part.model == served else part for part in usage.extra
        )
    elif named.model == ROUTER:
        add_router_fee(usage)
    usage.requested_model = model


def add_router_fee(usage: Usage) -> None:
    """Azure's model router bills each input token, on top of the model that it chose."""
    if not any(part.model == ROUTER for part in usage.extra):
        counts = {"input_tokens": usage.counts.get("input_tokens", 0), "output_tokens": 0}
        usage.extra += (Usage(ROUTER, counts, tier="standard", region=usage.region),)
