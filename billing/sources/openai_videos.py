"""OpenAI's Videos API, which bills by the length and the size of the video."""

from billing.meters import BY_COLUMN
from billing.pricing.usage import Usage
from billing.reading.numbers import read_count
from billing.sources.paths import Record
from billing.sources.source import Source, usage_of


def read_video(body: Record) -> Usage | None:
    if body.get("object") != "video":
        return None
    # A size is named for its shorter side: 1280x720 and 720x1280 are both 720p.
    sides = sorted(str(body.get("size")).split("x"), key=lambda side: (len(side), side))
    sized = f"video_{sides[0]}p_seconds"
    is_done = body.get("status") == "completed"
    seconds = read_count(body["seconds"], ".", fractional=True) if is_done else 0
    counts = {
        "input_tokens": 0,
        "output_tokens": 0,
        sized if sized in BY_COLUMN else "video_seconds": seconds or 0,
    }
    usage = usage_of(body.get("model"), counts, body.get("id"), body.get("created_at"), None)
    if not seconds:
        usage.incomplete = "the response shows no completed video"
    return usage


SOURCE = Source(
    marks="seconds",
    own_keys="id object model created_at completed_at expires_at error progress prompt remixed_from_video_id "
    "seconds size status",
    read=read_video,
)
