"""What tests need from outside the repository."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def shared_file(name):
    """Outside test data has its own licence, so it lives beside the checkout and may be absent."""
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not there")
    return path


def tool(name):
    path = shutil.which(name)
    if path is None:
        lacking(f"{name} is not on PATH")
    return path


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
