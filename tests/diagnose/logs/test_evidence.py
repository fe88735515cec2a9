"""What else a log shows: versions, paths, an installer's output, and the environment that it is from."""

import pytest

from compatkit.diagnose.explain import explain_log

SITE = "/env/lib/python3.9/site-packages"
MONITOR = "ImportError: cannot import name 'Monitor' from 'gym.wrappers'"
SEED = "TypeError: reset() got an unexpected keyword argument 'seed'"


def traceback(path, error):
    return f'Traceback (most recent call last):\n  File "{path}", line 3, in run\n    go()\n{error}\n'


def commands(finding):
    return [fix.command for fix in finding.fixes if fix.command]


@pytest.mark.parametrize(
    ("log", "rule"),
    [
        ("gym 0.21.0\n" + traceback("train.py", MONITOR), "gym-monitor-removed"),
        (traceback(f"{SITE}/gym/utils/passive_env_checker.py", SEED), "gym-too-old-for-reset-seed"),
    ],
)
def test_a_rule_that_the_log_contradicts_is_not_asserted(catalog, log, rule):
    findings = explain_log(log, catalog)
    assert [finding for finding in findings if finding.rule == rule and finding.severity != "info"] == []
    assert [command for command in commands(findings[0]) if "gym<0.23" in command or "gym>=0.22" in command] == []


def test_a_version_that_agrees_leaves_the_rule_standing(catalog):
    (finding,) = explain_log("gym 0.26.2\n" + traceback("train.py", MONITOR), catalog)
    assert (finding.rule, finding.severity) == ("gym-monitor-removed", "error")


def test_what_pip_says_on_its_way_to_success_is_no_failure(catalog):
    log = (
        "Collecting wandb\n"
        "DEPRECATION: gym 0.21.0 has a non-standard dependency specifier opencv-python>=3. pip 24.1 will enforce this\n"
        "ERROR: pip's dependency resolver does not currently take into account all the packages that are installed.\n"
        "Successfully installed wandb-0.15.0\n"
    )
    assert "error" not in {finding.severity for finding in explain_log(log, catalog)}
    after = explain_log(log + traceback("train.py", "AttributeError: module 'numpy' has no attribute 'int'"), catalog)
    assert [finding.rule for finding in after if finding.severity == "error"] == ["numpy-builtin-aliases-removed"]


@pytest.mark.parametrize(
    ("log", "command"),
    [
        (
            "Collecting scipy==1.5.4\n  Building wheel for scipy (setup.py) ... error\n"
            "  cc -I/usr/include/python3.10\n",
            'python -m pip install --only-binary scipy "scipy>=1.7.2,<1.8"',
        ),
        (
            "ERROR: No matching distribution found for torch==1.8.1+cu111",
            'python -m pip install "torch==1.8.1" "numpy<2"',
        ),
        ("ERROR: No matching distribution found for carla==0.9.10", "compatkit resolve . --infer --carla 0.9.10"),
        (
            "DependencyNotInstalled: pygame is not installed, run `pip install gymnasium[classic-control]`",
            'python -m pip install "gymnasium[classic-control]"',
        ),
        ("ImportError: TorchRL does not support gymnasium 1.0 or later", 'python -m pip install "gymnasium<1.0"'),
        (
            "ERROR: Could not find a version that satisfies the requirement tensorflow==2.0.0-beta1 (from keras-rl2)",
            "python -m pip install --upgrade keras-rl2",
        ),
        ("ImportError: Numba needs NumPy 1.21 or less", 'python -m pip install "numpy==1.21.*"'),
    ],
)
def test_the_first_fix_comes_from_what_the_log_gives(catalog, log, command):
    assert explain_log(log, catalog)[0].fixes[0].command == command


def test_a_log_cannot_have_an_unknown_package_installed(catalog):
    findings = explain_log("RuntimeError: it is not installed, run `pip install evil-thing`", catalog)
    assert [command for finding in findings for command in commands(finding) if "evil" in command] == []


@pytest.mark.parametrize(("server", "severity"), [("0.9.15-278-g6292059fd", "error"), ("0.9.15-1-g6292059fd", "info")])
def test_a_carla_server_built_long_after_the_clients_release_is_another_release(catalog, server, severity):
    log = f"WARNING: Client API version     = 0.9.15\nWARNING: Simulator API version  = {server}\n"
    assert explain_log(log + traceback("drive.py", "ValueError: bad colour"), catalog)[0].severity == severity


def test_the_environment_is_read_only_if_the_log_is_from_it(cli, tmp_path, monkeypatch):
    site = tmp_path / ".venv/lib/python3.9/site-packages"
    (site / "gym-0.21.0.dist-info").mkdir(parents=True)
    (site / "gym-0.21.0.dist-info/METADATA").write_text("Name: gym\nVersion: 0.21.0\n")
    (tmp_path / ".venv/pyvenv.cfg").write_text("version = 3.9.18\n")
    monkeypatch.chdir(tmp_path)

    def blamed(folder, *options):
        (tmp_path / "log").write_text(traceback("train.py", f"{MONITOR} ({folder}/gym/wrappers/__init__.py)"))
        return cli("explain", "log", "--offline", "--json", *options).json["findings"][0]["rule"]

    assert blamed(SITE) == "gym-monitor-removed"
    assert blamed(site.as_posix()) == blamed(SITE, "--env", ".venv") == "api-mismatch"
    assert cli("explain", "log", "--env", "nowhere").status == 2


@pytest.mark.parametrize(
    ("raiser", "simlib", "expected"),
    [
        ("trainlib", "3.0", ("trainlib-simlib-3", "warning")),
        ("trainlib", "2.0", ("unknown-error", "info")),
        ("otherlib", "3.0", ("unknown-error", "info")),
    ],
)
def test_listed_versions_with_a_known_break_explain_an_unknown_error_in_them(explain, raiser, simlib, expected):
    log = f'File "/e/site-packages/{raiser}/a.py", line 1, in f\nKeyError: 0\n\ntrainlib==1.0\nsimlib=={simlib}'
    assert [(each.rule, each.severity) for each in explain(log)] == [expected]
