"""Column lists: a table's schema in YAML, to and from the common type model."""

from registry.formats.columns.fields import fields
from registry.formats.columns.printing import from_type
from registry.formats.columns.reading import is_column_list, to_type

__all__ = ["fields", "from_type", "is_column_list", "to_type"]
