"""`schema accept`."""

from typing import Annotated

import typer

from registry.cli import contracts, options, output

app = typer.Typer()


@app.command(
    epilog="Examples:\n\nschemalog alerts list --type payload.drift\n\n"
    "schemalog schema accept ALERT_ID --dry-run"
)
def accept(
    alert_id: Annotated[str, typer.Argument(metavar="ALERT_ID", help="The id of a drift alert.")],
    label: Annotated[
        str | None,
        typer.Option("--label", metavar="LABEL", help="Use this in place of the next fitting label."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the schema, and write nothing.")] = False,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    """Register the schema that a drift alert proposes. Doing it again changes nothing."""
    with options.connect(url) as client:
        result = client.accept_proposal(alert_id, label=label, dry_run=dry_run)
    if as_json:
        output.print_json(result)
        return
    if dry_run:
        output.say(result["spec"])
    output.say("\n".join(contracts.in_words(result, done=not dry_run)))
    contracts.warn_of_losses(result["losses"])
    if result["pinned"]:
        output.say(f'Topic "{result["topic"]}" is pinned to another version: apply this one to use it there.')
