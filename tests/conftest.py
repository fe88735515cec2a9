import json
from dataclasses import dataclass

import pytest
from hypothesis import settings

from compatkit.cli.main import invoke
from compatkit.matrix.catalog import Catalog

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run a compatkit command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        status = invoke([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def catalog():
    return Catalog()
