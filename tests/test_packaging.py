import json
import subprocess
from pathlib import Path

import pytest

from compatkit.index.settings import configured_settings
from compatkit.toolchain.uv import Uv


@pytest.mark.network
def test_a_built_wheel_works_outside_the_checkout_on_the_oldest_python(make_env, project, tmp_path):
    uv = Uv(configured_settings().main_index_only())
    uv.check("build", "--out-dir", tmp_path / "dist", Path(__file__).parents[1], doing="build")
    program = make_env("3.10", str(next(tmp_path.glob("dist/*.whl")))).with_name("compatkit")

    def run(*arguments):
        return json.loads(subprocess.run([program, *arguments, "--json"], stdout=subprocess.PIPE).stdout)

    assert run("resolve", "--carla", "0.9.11")["evidence"] == "trained"
    assert run("smoke", "--stack", "gym-0.26")["evidence"] == "trained"
    assert "ray-1.1" in Path(run("matrix", "report")["path"]).read_text("utf-8")
