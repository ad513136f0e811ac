"""What a node asks a worker about a recording's query. The planner, and sqlglot with it, loads only there."""

from registry.sql.columns import Columns
from registry.sql.options import Options


def name_of_source(query: str) -> str:
    from registry.sql.planner import source_name

    return source_name(query)


def columns_of_query(
    query: str, source: Columns, compacted: bool, options: Options
) -> tuple[Columns, Columns]:
    """Those that it gives, and those of the source that it reads."""
    from registry.sql.planner import plan_recording

    plan = plan_recording(query, source, compacted, options)
    return plan.columns, plan.reads
