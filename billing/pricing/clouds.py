"""A cloud's prices for one model, and which of them applies where a request was sent."""

import re
from copy import copy
from functools import cached_property
from typing import Self

from billing.pricing.tariff import NO_REGION, Tariff
from billing.tables.spellings import AWS_REGION, BEDROCK, PROFILE

_VERTEX_LOCATION = r"us|eu|[a-z]+-[a-z]+\d+"


class CloudTariff(Tariff):
    named_region: str | None = None  # the one in the name by which the model was asked for

    def named_with(self, region: str) -> Self:
        named = copy(self)
        named.named_region = region
        return named

    def region_name(self, region: str | None) -> str | None:
        """A region that the model's prices do not list is refused, unless one price covers them all."""
        name = super().region_name(self.named_region or region)
        if name and name not in self._regions:
            if self.model.provider == "google-vertex" and re.fullmatch(_VERTEX_LOCATION, name):
                return "regional" if "regional" in self._regions else None
            if self.model.provider in BEDROCK and re.fullmatch(AWS_REGION, name):
                # GovCloud's prices stand apart from those of the other regions.
                has_one_price = "-gov-" not in name and all("-gov-" in each for each in self._regions)
                return None if has_one_price or self._is_profile else name
        return name

    def notes_on(self, region: str | None) -> tuple[str, ...]:
        if self.named_region or region not in (None, "", NO_REGION) or self._is_profile or not self._regions:
            return ()
        return (
            f"No region was given, so the base price is used. {self.model.provider} has others by region.",
        )

    @property
    def _is_profile(self) -> bool:
        return bool(re.match(PROFILE, self.model.id))

    @cached_property
    def _regions(self) -> set[str]:
        versions = (each for version in self.model.versions for each in (*version.beneath, version))
        return {name for version in versions for layer in version.layers for name in layer.regions}
