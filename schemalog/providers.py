"""All that a schema provider needs. Name yours in the entry point group `schemalog.providers`."""

from registry.formats.base import InvalidSchema
from registry.formats.providers.base import Provided, Provider, provided_type
from registry.formats.types import model as types
from registry.formats.types.model import Loss

__all__ = ["InvalidSchema", "Loss", "Provided", "Provider", "provided_type", "types"]
