"""What a request's body says about its price, which its response may not."""

from typing import Any, NamedTuple

from billing.sources.paths import fields


class Requested(NamedTuple):
    """Each value is as the body has it, which may not be text."""

    model: Any
    tier: Any
    region: Any
    window: Any


def read_request(request: Any) -> Requested:
    """`read_request({"speed": "fast"}).tier` is "fast". A line of a batch's input holds its body."""
    outer = fields(request)
    body = fields(outer.get("body") or outer.get("params") or outer)
    options = body.get("background_options")
    return Requested(
        outer.get("modelId") or body.get("model") or body.get("modelId"),
        "fast" if body.get("speed") == "fast" else body.get("service_tier"),
        body.get("inference_geo"),
        None if options is None else fields(options).get("completion_window"),
    )
