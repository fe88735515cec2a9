"""Errors that are judged by their kind, with no rule for the package."""

import pytest
from packaging.version import Version

from compatkit.diagnose.explain import explain_log
from compatkit.diagnose.finding import Location

SITE = "/env/lib/python3.9/site-packages"


def raised(error, path="train.py", statement="run()"):
    return f'Traceback (most recent call last):\n  File "{path}", line 3, in main\n    {statement}\n{error}\n'


PIP_BUILD = """\
Collecting fastsim==0.2
  Preparing metadata (setup.py) ... error
  error: subprocess-exited-with-error
  \xd7 python setup.py egg_info did not run successfully.
  \u2570\u2500> [3 lines of output]
      {}
      [end of output]
error: metadata-generation-failed
"""
UV_BUILD = """\
  \xd7 Failed to build `fastsim==0.2`
  \u251c\u2500\u25b6 The build backend returned an error
  \u2570\u2500\u25b6 Call to `setuptools.build_meta:__legacy__.build_wheel` failed (exit status: 1)
      [stderr]
      {}
"""
PIP_CONFLICT = """\
ERROR: Cannot install fastsim==0.2 and viewlib==1.0 because these package versions have conflicting dependencies.

The conflict is caused by:
    fastsim 0.2 depends on drawlib<=1.5.0
    viewlib 1.0 depends on drawlib<3 and >=2

To fix this you could try to:
ERROR: ResolutionImpossible: for help visit the documentation
"""

# Each log with its first finding: rule, severity, culprits, and a part of one of its commands.
BLAMED = {
    "a name in an installed package": (
        f"ImportError: cannot import name 'Pen' from 'drawlib.tools' ({SITE}/drawlib/tools.py)",
        ("api-mismatch", "warning", ["drawlib"], "--upgrade drawlib"),
    ),
    "a library asking another": (
        raised("AttributeError: module 'yaml' has no attribute 'quick'", f"{SITE}/viewlib/a.py"),
        ("api-mismatch", "warning", ["pyyaml", "viewlib"], "compatkit history yaml.quick"),
    ),
    "a keyword through an alias": (
        raised("TypeError: lineplot() got an unexpected keyword argument 'zz'", statement="sns.lineplot(zz=1)"),
        ("api-mismatch", "warning", ["seaborn"], 'compatkit history "seaborn.lineplot(zz)"'),
    ),
    "a class known by its name": (
        raised("AttributeError: 'DataFrame' object has no attribute 'zz'", f"{SITE}/viewlib/a.py"),
        ("api-mismatch", "warning", ["pandas", "viewlib"], "--upgrade pandas"),
    ),
    "a mentioned version gives the way down": (
        "pandas==2.1.3\nAttributeError: 'DataFrame' object has no attribute 'zz'",
        ("unknown-error", "info", ["pandas"], '"pandas<2.1"'),
    ),
    "the standard library": (
        "ImportError: cannot import name 'Zz' from 'typing' (/usr/lib/python3.7/typing.py)",
        ("api-mismatch", "warning", ["python"], "compatkit revive"),
    ),
    "a package lacking its own name": (
        raised("AttributeError: module 'drawlib' has no attribute 'Pen'", f"{SITE}/drawlib/a.py", "drawlib.Pen()"),
        ("mixed-install", "error", ["drawlib"], "--force-reinstall"),
    ),
    "a package given a name to load": (
        raised("AttributeError: module 'drawlib' has no attribute 'Pen'", f"{SITE}/drawlib/a.py", "getattr(mod, name)"),
        ("api-mismatch", "warning", ["drawlib"], "--upgrade drawlib"),
    ),
    "an undeclared dependency": (
        raised("ModuleNotFoundError: No module named 'skimage'", f"{SITE}/viewlib/a.py"),
        ("module-not-installed", "error", ["scikit-image", "viewlib"], "install scikit-image"),
    ),
    "a package that the user has not installed": (
        raised("ModuleNotFoundError: No module named 'skimage'"),
        ("module-not-installed", "info", ["scikit-image"], "install scikit-image"),
    ),
    "a symbol of another package": (
        f"ImportError: {SITE}/fastops/_C.so: undefined symbol: _ZN3c104cuda20Stream",
        ("undefined-symbol", "error", ["fastops", "torch"], "--no-cache-dir fastops"),
    ),
    "a symbol of another Python": (
        f"ImportError: {SITE}/fastops/_C.so: undefined symbol: _Py_Unheard",
        ("undefined-symbol", "error", ["fastops", "python"], "--no-cache-dir fastops"),
    ),
    "a shared library": (
        raised("OSError: libzz.so.3: cannot open shared object file: No such file", f"{SITE}/fastops/a.py"),
        ("missing-library", "error", ["system", "fastops"], "apt-file search libzz.so.3"),
    ),
    "a DLL": (
        raised("ImportError: DLL load failed while importing _C", r"C:\env\Lib\site-packages\fastops\a.py"),
        ("missing-library", "error", ["fastops", "system", "python"], "--force-reinstall"),
    ),
    "a failed pip build": (
        PIP_BUILD.format("RuntimeError: zz"),
        ("build-failed", "error", ["fastsim", "python"], "--only-binary fastsim"),
    ),
    "a failed uv build": (
        UV_BUILD.format("error: command '/usr/bin/cc' failed with exit code 1"),
        ("build-failed", "error", ["fastsim", "python"], "--only-binary fastsim"),
    ),
    "a build with a known cause": (
        UV_BUILD.format("a.c:1:10: fatal error: Python.h: No such file or directory"),
        ("system-compiler-missing", "error", ["system", "fastsim"], "python3-dev"),
    ),
    "a build that imports what is not there": (
        PIP_BUILD.format("ModuleNotFoundError: No module named 'scipy'"),
        ("build-needs-package", "error", ["fastsim", "scipy"], "--no-build-isolation fastsim"),
    ),
    "no release, by pip": (
        "ERROR: Could not find a version that satisfies the requirement fastsim==0.2 (from versions: 1.0, 1.1)\n"
        "ERROR: No matching distribution found for fastsim==0.2",
        ("no-matching-release", "error", ["fastsim", "python"], '--with "fastsim==0.2"'),
    ),
    "no release, by uv": (
        "  \xd7 No solution found when resolving dependencies:\n"
        "  \u2570\u2500\u25b6 Because fastsim==0.2 has no usable wheels, ...",
        ("no-matching-release", "error", ["fastsim", "python"], '--with "fastsim==0.2"'),
    ),
    "no release, by conda": (
        "PackagesNotFoundError: The following packages are not available from current channels:\n\n  - fastsim==0.2\n",
        ("no-matching-release", "error", ["fastsim", "python"], '--with "fastsim==0.2"'),
    ),
    "another Python": (
        "ERROR: Package 'fastsim' requires a different Python: 3.7.9 not in '>=3.9'",
        ("requires-other-python", "error", ["python", "fastsim"], '--python ">=3.9"'),
    ),
    "a wheel for elsewhere": (
        "ERROR: fast_sim-0.2-cp37-cp37m-win_amd64.whl is not a supported wheel on this platform.",
        ("unsupported-wheel", "error", ["fast-sim", "python", "pip"], "--upgrade pip"),
    ),
    "pins that conflict": (
        PIP_CONFLICT,
        ("conflicting-requirements", "error", ["drawlib", "fastsim", "viewlib"], "compatkit revive"),
    ),
    "a conflict that pip let through": (
        "viewlib 1.0 requires drawlib<3,>=2, but you have drawlib 1.5.0 which is incompatible.",
        ("unmet-requirement", "warning", ["drawlib", "viewlib"], '"drawlib<3,>=2"'),
    ),
    "an error that asks for a version": (
        raised("ImportError: viewlib requires Pandas 1.5 or newer", f"{SITE}/viewlib/a.py"),
        ("version-stated", "warning", ["pandas", "viewlib"], '"pandas>=1.5"'),
    ),
    "an error that says when something went": (
        raised("ValueError: The option `zz` was removed in version 3.2.", f"{SITE}/viewlib/a.py"),
        ("version-stated", "warning", ["viewlib"], '"viewlib<3.2"'),
    ),
    "syntax that is too new": (
        raised("SyntaxError: invalid syntax", "/env/lib/python3.7/site-packages/viewlib/a.py", "if (n := 1):"),
        ("python-syntax", "error", ["python", "viewlib"], '--python ">=3.8"'),
    ),
    "an unknown error inside a library": (
        raised("RuntimeError: zz", f"{SITE}/viewlib/a.py"),
        ("unknown-error", "info", ["viewlib"], "compatkit check"),
    ),
    "a renamed blueprint behind a filter": (
        raised("IndexError: Cannot choose from an empty sequence", statement="choice(l.filter('vehicle.bmw.isetta'))"),
        ("carla-blueprint-missing", "error", ["carla-server", "carla"], "<=0.9.11"),
    ),
    "a client that the server does not understand": (
        raised("RuntimeError: rpc::rpc_error during call in function version"),
        ("carla-protocol-error", "error", ["carla", "carla-server"], "compatkit check"),
    ),
    "no client": (
        raised("ModuleNotFoundError: No module named 'carla'"),
        ("carla-client-not-found", "error", ["carla", "python"], "carla info"),
    ),
    "a module that comes with a download": (
        raised("ModuleNotFoundError: No module named 'srunner'", statement="import srunner.tools"),
        ("module-not-installed", "info", ["carla"], "sys.prefix"),
    ),
    "a client of another release": (
        "WARNING: Client API version     = 0.9.13\nWARNING: Simulator API version  = 0.9.15\nSegmentation fault",
        ("carla-client-server-mismatch", "error", ["carla", "carla-server"], '--carla "==0.9.15"'),
    ),
}


@pytest.mark.parametrize(("log", "expected"), BLAMED.values(), ids=BLAMED)
def test_the_kind_of_error_names_the_culprits(explain, log, expected):
    finding = explain(log)[0]
    assert (finding.rule, finding.severity, list(finding.culprits)) == expected[:3]
    assert any(expected[3] in (fix.command or "") for fix in finding.fixes)


BLAMELESS = [
    ("out-of-memory", raised("numpy.core._exceptions._ArrayMemoryError: Unable to allocate", f"{SITE}/viewlib/a.py")),
    ("out-of-memory", "iteration 3\nKilled\n"),
    ("out-of-gpu-memory", raised("RuntimeError: CUDA out of memory. Tried to allocate 2 GiB", f"{SITE}/torch/a.py")),
    ("main-guard-missing", "RuntimeError: \n    An attempt has been made to start a new process before the\n  current"),
    ("name-not-defined", raised("NameError: name 'gym' is not defined")),
    ("server-not-up", raised("RuntimeError: time-out of 2000ms while waiting for the simulator, make sure")),
    ("port-in-use", raised("OSError: [Errno 98] Address already in use")),
    (
        "no-display",
        raised('pyglet.canvas.xlib.NoSuchDisplayException: Cannot connect to "None"', f"{SITE}/pyglet/a.py"),
    ),
    ("file-not-found", raised("FileNotFoundError: [Errno 2] No such file or directory: 'a.pt'", f"{SITE}/torch/a.py")),
    ("system-refused", raised("OSError: [Errno 28] No space left on device")),
    ("socket-path-too-long", raised("OSError: AF_UNIX path length cannot exceed 107 bytes")),
    (
        "network-unreachable",
        "WARNING: Retrying after connection broken by 'NewConnectionError('Temporary failure in name resolution')'\n"
        "ERROR: No matching distribution found for fastsim",
    ),
    ("package-misnamed", "ERROR: No matching distribution found for stable-baseline3[extra]"),
    ("package-misnamed", "ERROR: No matching distribution found for cv2"),
    ("module-shadowed", raised("AttributeError: module 'gym' has no attribute 'make'")),
    ("module-shadowed", "ModuleNotFoundError: No module named 'ray.rllib.agents'; 'ray' is not a package"),
    ("module-shadowed", raised("AttributeError: module 'numpy' has no attribute 'bool'", "/project/numpy.py")),
    ("module-not-installed", raised("ModuleNotFoundError: No module named 'my_helpers'")),
    ("no-version-cause", raised("AttributeError: 'NoneType' object has no attribute 'shape'")),
    ("no-version-cause", raised("TypeError: Agent.learn() missing 1 required positional argument: 'batch'")),
    ("no-version-cause", raised("KeyError: 'lr'", statement="np.mean(config['lr'])")),
    ("no-version-cause", raised("AttributeError: 'MazeEnv' object has no attribute 'goal'", statement="self.goal")),
    ("no-version-cause", raised("KeyboardInterrupt", f"{SITE}/viewlib/a.py")),
    ("no-version-cause", raised("SyntaxError: invalid syntax", statement="for x on y")),
    ("tensors-do-not-fit", raised("RuntimeError: mat1 and mat2 shapes cannot be multiplied", f"{SITE}/torch/a.py")),
]


@pytest.mark.parametrize(("rule", "log"), BLAMELESS)
def test_a_cause_that_is_no_version_blames_nothing(explain, rule, log):
    findings = explain(log)
    assert (findings[0].rule, findings[0].culprits) == (rule, ())
    assert {finding.severity for finding in findings} == {"info"}


def test_a_python_2_name_is_not_a_forgotten_import(explain):
    assert explain(raised("NameError: name 'xrange' is not defined"))[0].rule == "python-2-code"


@pytest.mark.parametrize(("module", "severity"), [("distutils", "error"), ("gym", "info")])
def test_a_rule_about_a_successor_needs_a_sign_of_it(explain, module, severity):
    assert explain(f"ModuleNotFoundError: No module named '{module}'")[0].severity == severity


def test_the_shadowing_file_is_the_location(explain):
    (finding,) = explain("ImportError: cannot import name 'spaces' from 'gym' (/home/me/gym.py)")
    assert (finding.rule, finding.location) == ("module-shadowed", Location("/home/me/gym.py"))


def test_an_unknown_module_is_never_installed_on_a_guess(explain):
    (finding,) = explain(raised("ModuleNotFoundError: No module named 'my_helpers'"))
    assert not any("install" in (fix.command or "") for fix in finding.fixes)


def test_a_package_missing_from_a_known_environment_is_an_error(explain):
    log = raised("ModuleNotFoundError: No module named 'skimage'")
    (finding,) = explain(log, versions={"python": Version("3.9")}, installer="compatkit")
    assert (finding.severity, finding.fixes[0].command) == ("error", "compatkit resolve --with scikit-image")


def test_one_release_under_two_names_is_harmless(explain):
    (finding,) = explain("WARNING: Client API version = 0.9.11-1-gf3282be1\nWARNING: Simulator API version = 0.9.11")
    assert (finding.severity, "harmless" in finding.message) == ("info", True)


def test_the_runtimes_own_frames_are_never_blamed(catalog):
    log = (
        "Traceback (most recent call last):\n"
        '  File "/home/a/train.py", line 3, in <module>\n    env.step(0)\n'
        '  File "/v/lib/python3.9/site-packages/compatkit_runtime/probe/wrapping.py", line 9, in counted\n    call()\n'
        '  File "/v/lib/python3.9/site-packages/gym/core.py", line 5, in step\n    check()\n'
        "ValueError: something new\n"
    )
    (finding,) = explain_log(log, catalog)
    assert "gym" in finding.message and "runtime" not in repr(finding)
