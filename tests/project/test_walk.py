from compatkit.project import walk
from tests.support.installs import write_tree


def listed(root):
    return [path.relative_to(root).as_posix() for path in walk.project_files(root)]


def test_environments_outputs_and_loops_are_left_out(tmp_path):
    kept = ["setup.py", "обучение 1/训练.py", ".github/workflows/ci.yml"]
    dropped = ["env/pyvenv.cfg", "env/lib/a.py", ".git/a.py", "build/lib/a.py", "x.egg-info/requires.txt"]
    write_tree(tmp_path, dict.fromkeys(kept + dropped, ""))
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "self.py").symlink_to("self.py")
    assert listed(tmp_path) == kept


def test_data_is_abandoned_and_the_code_beside_it_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "_PATIENCE", 90)
    data = [f"src/data/{run}/{frame}/x.yaml" for run in range(10) for frame in range(10)]
    write_tree(tmp_path, dict.fromkeys([*data, "src/pkg/a.py", "src/pkg/deep/er/b.py", "src/zoo/dqn/v1/c.py"], ""))
    found = listed(tmp_path)
    assert [name for name in found if name.endswith(".py")] == [
        "src/pkg/a.py",
        "src/pkg/deep/er/b.py",
        "src/zoo/dqn/v1/c.py",
    ]
    assert len(found) < 30
