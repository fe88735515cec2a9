"""What becomes of a run's processes, threads and tasks, which the command's exit status does not tell.

Each process leaves files that are named by its id in the probe's folder. smoke/deaths.py and smoke/stalls.py read them.
"""

import _thread
import atexit
import faulthandler
import os
import sys
import time

from .. import hooks
from . import stacks
from .wrapping import absolute, is_project_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

# One that `multiprocessing` started; one that ended, or whose end is someone else's concern; one that was told to end.
WORKER, ENDED, STOPPED, DEATH, STACKS = ".worker", ".ended", ".stopped", ".death", ".stacks"
# Windows alone: one whose parent saw it crash, and the file that grows each time that stacks are wanted.
CRASHED, STACKS_WANTED = ".crashed", "stacks-wanted"

# These start and kill processes of their own, and report those that they lose.
_CLUSTERS = ("ray", "parl")
# Code given with -c, and the environment's launchers, are not the project's.
_NO_SOURCE = ("<", os.path.dirname(sys.executable) + os.sep)
_folder = ""
_parent = _main_thread = 0
_recorded = False
_in_cluster = False


def start(folder: str) -> None:
    global _folder
    _folder = folder
    _enrol()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_enrol)
    _watch_own_end()
    if os.name == "posix":
        os.kill = _Preceded(os.kill, _on_signal)
        os.killpg = _Preceded(os.killpg, lambda group, number: _on_signal(-group, number))
    else:
        hooks.after_import("multiprocessing.popen_spawn_win32", _watch_statuses)
        _quietly(stacks.serve, os.path.join(folder, STACKS_WANTED), lambda: _open(STACKS))
    hooks.after_import("threading", _watch_threads)
    hooks.after_import("multiprocessing.process", _watch_workers)
    hooks.after_import("multiprocessing.pool", _watch_pools)
    hooks.after_import("concurrent.futures._base", _watch_futures)
    for name in _CLUSTERS:
        hooks.after_import(name, _leave_to_cluster)
    hooks.after_import("ray.exceptions", _watch_remote_tasks)


class _Preceded:
    """A function that tells us of each call. Like a built-in, it does not become a method in a class."""

    def __init__(self, function: "Any", before: "Callable[..., object]") -> None:
        self.__wrapped__, self._before = function, before
        self.__name__ = self.__qualname__ = function.__name__
        self.__module__ = "os" if function.__module__ == os.name else function.__module__

    def __call__(self, *arguments: "Any", **options: "Any") -> "Any":
        _quietly(self._before, *arguments)
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> str:
        return str(self.__name__)


def _quietly(function: "Callable[..., object]", *arguments: object) -> "Any":
    try:
        return function(*arguments)
    except Exception:
        return None  # The program must run the same whether or not it can be watched.


def _open(suffix: str, process: int = 0) -> int:
    path = os.path.join(_folder, str(process or os.getpid()) + suffix)
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)


def _mark(suffix: str, process: int = 0) -> None:
    descriptor = _open(suffix, process)
    os.write(descriptor, b"\n")
    os.close(descriptor)


def _enrol() -> None:
    global _parent, _main_thread, _recorded
    _recorded, _main_thread = False, _thread.get_ident()
    # On Windows the parent is mostly the environment's launcher, and under Wine 8 asking for it ends Python 3.12.
    if sys.platform != "win32":
        import _signal

        _parent = os.getppid()
        # These handlers are in C, so they work in a deadlock. SIGURG does nothing to a process that lacks them.
        _quietly(lambda: faulthandler.register(_signal.SIGURG, _open(STACKS)))
        _quietly(lambda: faulthandler.register(_signal.SIGTERM, _open(STOPPED), all_threads=False, chain=True))


def _watch_own_end() -> None:
    """A shell hides the status of `python train.py | tee log`, so the process records it itself."""
    import gc

    show, code = sys.excepthook, vars(SystemExit)["code"]
    of_callback = []  # type: list[BaseException]

    def excepthook(kind: "Any", error: BaseException, traceback: "Any") -> None:
        # Native code also prints the error of a callback that it ran on a thread of its own, and carries on.
        is_callback = _thread.get_ident() != _main_thread
        if is_callback and getattr(sys, "last_value", None) is error:
            of_callback[:] = [error]
        _quietly(_on_error, "callback" if is_callback else "process", error)
        show(kind, error, traceback)

    def at_exit() -> None:
        # For a program that has put its own excepthook in place of ours.
        if not _recorded and getattr(sys, "last_value", None) not in [None, *of_callback]:
            _on_error("process", sys.last_value)  # type: ignore[arg-type]
        _mark(ENDED)

    def read_code(request: SystemExit) -> object:
        # Python has no hook for the exit status. But it reads `code` from outside every frame only as it exits.
        if sys._getframe().f_back is None:
            _quietly(_on_status, code.__get__(request))
        return code.__get__(request)

    def exit(*status: object) -> "Any":
        raise SystemExit(*status)  # The built-in one may make no exception object, and so `code` is never read.

    def on_quick_exit(status: int) -> None:
        _on_status(status)
        _mark(ENDED)

    sys.excepthook = excepthook
    atexit.register(_quietly, at_exit)
    gc.get_referents(vars(SystemExit))[0]["code"] = property(read_code, code.__set__)
    exit.__module__, exit.__qualname__ = "sys", "exit"
    sys.exit = exit
    os._exit = _Preceded(os._exit, on_quick_exit)
    os.execv, os.execve = (_Preceded(each, lambda *_: _mark(ENDED)) for each in (os.execv, os.execve))


def _on_status(status: object) -> None:
    if status not in (None, 0) and not (_recorded or _in_cluster):
        _record("process", "it ended with status {}".format(status) if isinstance(status, int) else str(status))


def _on_error(kind: str, error: BaseException) -> "str | None":
    import traceback

    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    # Whoever was at the other end of this pipe has finished, or has a record of its own.
    is_cut_off = isinstance(error, (EOFError, ConnectionError)) and any("multiprocessing" in f for f, _ in frames[-1:])
    if not isinstance(error, Exception) or is_cut_off:
        return _record(kind, "")
    # A pool's worker sends its traceback as text.
    is_remote = type(error.__cause__).__name__.endswith("RemoteTraceback")
    own = [(absolute(file), line) for file, line in frames if is_project_file(file) and not file.startswith(_NO_SOURCE)]
    if (kind != "process" or _in_cluster) and not (own or is_remote):
        return None  # Libraries lose helpers, and train on.
    headline = "{}: {}".format(type(error).__name__, error).rstrip(": ")
    whole = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return _record(kind, headline, whole, own[-1] if own else None)


def _record(kind: str, cause: str, traceback: str = "", place: "tuple[str, int] | None" = None) -> "str | None":
    """With no `cause`, this only keeps the process's status from being recorded."""
    import json

    global _recorded
    _recorded = _recorded or kind == "process"
    own, parents = (os.path.join(_folder, str(each)) for each in (os.getpid(), _parent))
    was_told_to_end = os.path.exists(own + STOPPED) and os.path.getsize(own + STOPPED)
    if not cause or was_told_to_end or os.path.exists(parents + ENDED):
        return None
    path = "{}-{}{}".format(own, os.urandom(4).hex(), DEATH)
    with open(path + ".part", "w") as stream:
        json.dump([os.getpid(), time.time(), kind, cause, traceback, place], stream)
    os.rename(path + ".part", path)
    return path


def _on_signal(target: int, number: int) -> None:
    if number not in (2, 9, 15):  # SIGINT, SIGKILL, SIGTERM
        return
    enrolled = (int(name[: -len(STACKS)]) for name in os.listdir(_folder) if name.endswith(STACKS))
    group = -target or os.getpgrp()
    for process in [target] if target > 0 else [each for each in enrolled if _quietly(os.getpgid, each) == group]:
        is_suicide = process == target == os.getpid()
        if not (is_suicide or _quietly(_is_zombie, process)):
            _mark(STOPPED, process)


def _is_zombie(process: int) -> bool:
    if sys.platform == "darwin":  # It has no /proc.
        import subprocess

        return subprocess.check_output(["/bin/ps", "-o", "stat=", "-p", str(process)]).strip().startswith(b"Z")
    with open("/proc/{}/stat".format(process), "rb") as stream:
        return stream.read().rpartition(b") ")[2].startswith(b"Z")


def _leave_to_cluster(package: "Any") -> None:
    global _in_cluster
    if getattr(sys.modules["__main__"], "__file__", "").startswith(os.path.dirname(package.__file__) + os.sep):
        _in_cluster = True
        _mark(ENDED)


def _watch_remote_tasks(exceptions: "Any") -> None:
    """A learner is often started with `.remote()` and never asked for a result. Its worker wraps the error in this."""
    original = exceptions.RayTaskError.__init__

    def __init__(*arguments: "Any", **options: "Any") -> None:
        error = sys.exc_info()[1]
        if _in_cluster and error:
            _quietly(_on_error, "remote task", error)
        original(*arguments, **options)

    exceptions.RayTaskError.__init__ = __init__


def _around_run(cls: "Any", method: str, on_error: "Callable[[Any, BaseException], object]") -> None:
    """Subclasses have their own `run`, so it is wrapped on the instance, as `method` is about to call it."""
    original = getattr(cls, method)

    def bootstrap(self: "Any", *arguments: "Any", **options: "Any") -> "Any":
        work = self.run

        def run() -> "Any":
            try:
                return work()
            except BaseException as error:
                _quietly(on_error, self, error)
                raise
            finally:
                vars(self).pop("run", None)

        vars(self)["run"] = run
        return original(self, *arguments, **options)

    setattr(cls, method, bootstrap)


def _watch_threads(threading: "Any") -> None:
    def on_error(thread: "Any", error: BaseException) -> None:
        # As a program ends, it closes what its daemon threads are still using.
        if not thread.daemon or threading.main_thread().is_alive():
            _on_error("thread", error)

    _around_run(threading.Thread, "_bootstrap_inner", on_error)


def _watch_workers(module: "Any") -> None:
    def on_error(_process: object, error: BaseException) -> None:
        if isinstance(error, SystemExit):
            _on_status(error.code)
        else:
            _on_error("process", error)

    _around_run(module.BaseProcess, "_bootstrap", on_error)
    original = module.BaseProcess._bootstrap

    def bootstrap(self: "Any", *arguments: "Any", **options: "Any") -> "Any":
        global _parent
        if not hasattr(os, "register_at_fork"):
            _enrol()
        if sys.platform == "win32":
            _parent = getattr(self, "_parent_pid", 0)
        _quietly(_mark, WORKER)
        return original(self, *arguments, **options)

    module.BaseProcess._bootstrap = bootstrap


def _watch_statuses(module: "Any") -> None:
    """On Windows a worker that is told to end leaves no trace, like one that crashes. Only its status tells."""
    original = module.Popen.wait

    def wait(self: "Any", *arguments: "Any", **options: "Any") -> "Any":
        status = original(self, *arguments, **options)
        # 3 is abort(). The range holds the system's errors, such as an access violation, and Ctrl-C too.
        if status == 3 or (status and status >> 28 == 0xC and status != 0xC000013A):
            _quietly(_mark, CRASHED, self.pid)
        return status

    module.Popen.wait = wait


def _watch_futures(module: "Any") -> None:
    _watch_tasks(module.Future, "set_exception", lambda error: error, ("result", "exception"))


def _watch_pools(module: "Any") -> None:
    for cls in (module.ApplyResult, module.MapResult):
        _watch_tasks(cls, "_set", lambda _index, outcome: None if outcome[0] else outcome[1], ("get",))


def _watch_tasks(cls: "Any", setter: str, error_in: "Callable[..., Any]", getters: "tuple[str, ...]") -> None:
    """A pool keeps a task's error until it is asked for. If nobody asks, the task has died in silence."""

    def on_set(task: "Any", *outcome: "Any") -> None:
        error = error_in(*outcome)
        if error is not None and not vars(task).get("_compatkit_death"):
            task._compatkit_death = _on_error("task", error)

    def on_get(task: "Any", *_: object) -> None:
        if vars(task).get("_compatkit_death"):
            os.unlink(vars(task).pop("_compatkit_death"))

    def wrap(name: str, before: "Callable[..., None]", after: "Callable[..., None]") -> None:
        original = vars(cls).get(name)

        def method(*arguments: "Any", **options: "Any") -> "Any":
            _quietly(before, *arguments)
            try:
                return original(*arguments, **options)
            finally:
                _quietly(after, *arguments)

        if original:
            setattr(cls, name, method)

    wrap(setter, on_set, lambda *_: None)
    for name in getters:
        wrap(name, lambda *_: None, on_get)
