import logging
from typing import Annotated

import typer

from registry.cli import options
from registry.errors import SchemalogError

app = typer.Typer()


@app.command(rich_help_panel="Run", epilog=options.SETTINGS_NOTE)
def serve(
    kafka: options.KafkaHosts = None,
    data_dir: options.DataDir = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: options.Port = None,
    advertise_url: Annotated[
        str | None, typer.Option(help="How other nodes reach this one.", show_default="from host and port")
    ] = None,
    kafka_option: options.KafkaOptions = None,
    prefix: options.Prefix = None,
    secret_key: options.SecretKey = None,
    skip_offset: options.SkipOffsets = None,
    log_level: options.LogLevel = None,
    log_format: options.LogFormat = None,
) -> None:
    """Run a registry node: on Kafka with --kafka, otherwise on a local log with no broker."""
    settings = options.load_settings(**locals())
    from registry.logs import configure_logs
    from registry.node import Node

    configure_logs(settings)
    try:
        Node(settings).run()
    except SchemalogError as error:
        if settings.log_format == "text":
            raise
        logging.getLogger("schemalog.node").error("%s", error)
        raise typer.Exit(1) from None
