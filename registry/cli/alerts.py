"""`schemalog alerts`: read what went wrong, and what changed."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import typer

from registry.cli import options, output

app = typer.Typer(name="alerts", help="Read alerts.", no_args_is_help=True)

Types = Annotated[
    list[str] | None,
    typer.Option("--type", help="schema.changed, payload.invalid or binding.stalled. Repeatable."),
]
Subject = Annotated[str | None, typer.Option(help="Only alerts about this subject or topic.")]


@app.command("list")
def list_alerts(
    types: Types = None,
    subject: Subject = None,
    last: Annotated[
        int | None, typer.Option("--last", "-n", min=0, help="Only the most recent.", show_default="all")
    ] = None,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the alerts that are kept, oldest first. With --json, one event a line."""
    with options.connect(url) as client:
        if not _show(client.alerts(types=types or (), subject=subject, last=last), as_json) and not as_json:
            output.warn("No alerts.")


@app.command()
def tail(
    types: Types = None,
    subject: Subject = None,
    last: Annotated[
        int, typer.Option("--last", "-n", min=0, help="How many recent ones to show first.")
    ] = 10,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    """Print recent alerts, then new ones as they come, until Ctrl-C. With --json, one event a line."""
    with options.connect(url) as client, suppress(KeyboardInterrupt):
        _show(client.alerts(types=types or (), subject=subject, last=last, follow=True), as_json)


def describe(alert: dict[str, Any]) -> str:
    """One line, and a second that says where to find a bad record."""
    data = alert["data"]
    time = datetime.fromisoformat(alert["time"])
    with suppress(OverflowError, ValueError):
        time = time.astimezone()
    kind = alert["type"].removeprefix("schemalog.")
    lines = [f"{time:%Y-%m-%d %H:%M:%S}  {data['severity']:<8} {kind:<15}  {data['summary']}"]
    match data:
        case {"sample": {"partition": partition, "offset": offset}}:
            kept = f"; dead letters are in {data['dlq_topic']}" if "dlq_topic" in data else ""
            lines.append(f"{'':21}sample at partition {partition}, offset {offset}{kept}")
    return "\n".join(line.replace("\n", r"\n") for line in lines)


def _show(alerts: Iterable[dict[str, Any]], as_json: bool) -> int:
    shown = 0
    for alert in alerts:
        shown += 1
        if as_json:
            output.print_json(alert)
        else:
            output.say(describe(alert))
    return shown
