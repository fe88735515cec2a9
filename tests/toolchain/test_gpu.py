import os

import pytest
from packaging.version import Version

from compatkit.toolchain.gpu import Gpu, find_gpus, gpu_warnings
from tests.support.lab import write


@pytest.fixture
def driver(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda script: write(tmp_path / "bin/nvidia-smi", f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_each_model_is_found_once_unless_hidden_or_unknown(driver, monkeypatch):
    driver(r"printf 'NVIDIA A100, 8.0\r\nNVIDIA A100, 8.0\nTesla T4, 7.5\nOdd, [N/A]\n'")
    assert find_gpus() == (Gpu("NVIDIA A100", Version("8.0")), Gpu("Tesla T4", Version("7.5")))
    with monkeypatch.context() as hidden:
        hidden.setenv("CUDA_VISIBLE_DEVICES", "-1")
        assert find_gpus() == ()
    driver("echo 'Field compute_cap is not a valid field to query.'; exit 2")
    assert find_gpus() == ()
    monkeypatch.setenv("PATH", "")
    assert find_gpus() == ()


@pytest.mark.parametrize(
    ("release", "capability", "warned"),
    [
        ("torch 1.7.1", "7.5", False),
        ("torch 1.7.1", "8.6", True),
        ("torch 1.7.1+cu110", "8.6", False),
        ("torch 1.7.1+cpu", "8.6", False),
        ("torch 1.13.1", "8.9", False),
        ("torch 2.0.1", "9.0", True),
        ("torch 2.9.1+cu126", "12.0", True),
        ("torch 2.9.1", "12.0", False),
        ("tensorflow-gpu 1.15.5", "8.0", True),
        ("tensorflow 2.4.0", "8.0", False),
        ("tensorflow-cpu 2.3.0", "8.0", False),
    ],
)
def test_a_build_that_predates_the_gpu_gets_one_warning(catalog, release, capability, warned):
    name, version = release.split()
    warnings = gpu_warnings(catalog, {name: Version(version)}, [Gpu("Card", Version(capability))])
    assert [text.partition(" (")[0] for text in warnings] == [f"{release} predates this machine's Card"] * warned


def test_sync_warns_and_succeeds(driver, lab, project, cli):
    driver("echo 'Card, 8.6'")
    facts = '[[gpu]]\ncapability = "8.6"\ncuda = "11.1"\nneeds = "tensors>=2"\nsources = "https://example.org"\n'
    write(lab / "packages/gpus.toml", f"format = 1\n{facts}")
    cli("resolve", "--stack", "tiny")
    synced = cli("sync", "--json")
    assert synced.json["packages"]["tensors"] == "1.0" and "warning: tensors 1.0 predates" in synced.err
