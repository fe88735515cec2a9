"""Requests that no stack answers are solved from the nearest one, and its example trains."""

import shlex

import pytest

pytestmark = [pytest.mark.network, pytest.mark.exhaustive]

REQUESTS = [
    "--ray 0.8.7",
    "--ray 1.0 --gym 0.18",
    "--ray 1.4 --python 3.8",
    "--ray 1.6 --as-of 2021-10-01",
    "--ray 1.9 --numpy 1.21",
    "--ray 1.12 --with wandb",
    "--ray 2.0",
    "--ray 2.6",
    "--ray 2.34",
    "--ray 2.52",
]


@pytest.mark.parametrize("selectors", REQUESTS)
def test_an_off_matrix_request_trains(cli, project, selectors):
    resolved = cli("resolve", "--json", *shlex.split(selectors)).json
    assert (resolved.get("stack", ""), resolved.get("evidence")) == (None, "resolved"), resolved
    result = cli("smoke", "--json").json
    assert (result.get("passed"), result.get("evidence")) == (True, "trained"), result
