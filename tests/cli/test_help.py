import pytest
from typer.testing import CliRunner

from registry.cli.main import app


@pytest.mark.parametrize("command", [[], ["schema", "apply"]])
def test_help_shows_no_value_after_a_flag(command):
    shown = CliRunner().invoke(app, [*command, "-h"]).output
    assert "Show this message" in shown
    assert "<bool>" not in shown
