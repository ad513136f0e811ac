"""Turns findings and the log's changes into alerts."""

from streams.alerting.supervisor import run

__all__ = ["run"]
