import textwrap

import pytest

from tests.runtime.differential import packages
from tests.runtime.environments import NEW, OLD

pytestmark = pytest.mark.network

CASES = {
    "numpy-builtin-aliases": (
        "has no attribute 'int'",
        """
        from numpy import dtype
        print(np.int("3"), np.float is float, np.complex(1), np.str(2), np.unicode(3))
        print(dtype(np.object), np.zeros(1, np.bool).tolist())
        """,
    ),
    "numpy-1x-removed-names": (
        "has no attribute 'asscalar'",
        """
        print(np.asscalar(np.array([2.5])), np.alen([1, 2]), np.alen(7), np.rank(np.eye(2)))
        print(np.typeDict["float32"], np.warnings.__name__)
        """,
    ),
    "numpy-2-type-aliases": (
        "`np.float_` was removed",
        """
        for name in '''float_ complex_ cfloat singlecomplex longfloat clongfloat longcomplex string_ unicode_ bool8
                       int0 uint0 object0 str0 bytes0 void0'''.split():
            print(name, np.dtype(getattr(np, name)).str)
        print({kind: [np.dtype(each).str for each in types] for kind, types in np.sctypes.items()})
        """,
    ),
    "numpy-2-constants": (
        "`np.NaN` was removed",
        "print(np.NaN, np.NAN, np.Inf, np.Infinity, np.infty, np.PINF, np.NINF, np.PZERO, np.NZERO)",
    ),
    "numpy-2-functions": (
        "has no attribute 'product'",
        """
        grid = np.array([[3, 1], [2, 4]])
        for result in (
            np.product(grid, axis=0), np.cumproduct(grid), np.alltrue(grid), np.sometrue(grid > 3), np.round_(1.26, 1),
            np.asfarray(grid), np.asfarray(grid, "int8"), np.asfarray(grid, np.float32), np.mat(grid) * np.mat(grid),
            np.msort(grid), np.in1d(grid, [1, 2]), np.in1d(grid, [1], invert=True), np.trapz([1, 2, 4], dx=2),
            np.row_stack([grid, grid]), np.cast["float32"](grid), np.cast[np.uint8](3.7), np.math.factorial(4),
            np.issubclass_(3, int), np.issubsctype(grid, np.integer), np.issubsctype("S8", float),
        ):
            print(np.asarray(result).tolist(), np.asarray(result).dtype)
        """,
    ),
    "numpy-2-exceptions": (
        "has no attribute 'AxisError'",
        """
        try:
            np.zeros(2).sum(axis=3)
        except np.AxisError as error:
            print(error)
        print(np.VisibleDeprecationWarning.__name__, np.ComplexWarning.__name__, np.RankWarning.__name__)
        """,
    ),
    "numpy-2-copy-false": (
        "Unable to avoid copy",
        """
        original = np.arange(3)
        print(np.array([1, 2], copy=False).tolist(), np.array(original, copy=False) is original)
        print(np.array(original, dtype=np.float32, copy=False, ndmin=2).tolist())
        """,
    ),
    "numpy-ragged-arrays": (
        "inhomogeneous shape",
        """
        transitions = [(np.zeros(2), 1, 0.5, False), (np.ones(2), 0, 1.0, True)]
        for build in (np.array, np.asarray, np.asanyarray):
            batch = build(transitions)
            print(batch.shape, batch.dtype, np.vstack(batch[:, 0]).tolist())
        try:
            np.array([[1], [1, 2]], dtype=float)
        except ValueError:
            print("still refused with a dtype")
        """,
    ),
    "numpy-fromstring-binary": (
        "binary mode of fromstring is removed",
        """
        pixels = np.fromstring(b"\\x01\\x02\\x03", dtype=np.uint8, sep="")
        pixels[0] = 9
        print(pixels.tolist(), np.fromstring(b"abcd", "u1", 2).tolist(), np.fromstring("1 2", sep=" ").tolist())
        """,
    ),
}
WRAPPING = ["numpy-2-copy-false", "numpy-ragged-arrays", "numpy-fromstring-binary"]


def with_numpy(body):
    return "import numpy as np\n" + textwrap.dedent(body)


@pytest.mark.parametrize("shim", CASES)
def test_old_code_gives_the_old_result(differential, shim):
    fails_with, body = CASES[shim]
    differential.check(shim, with_numpy(body), new=NEW, old=OLD, fails_with=fails_with)


def test_builtin_aliases_on_the_release_that_warns_before_it_raises(differential):
    program = with_numpy('import warnings; warnings.simplefilter("error"); print(np.bool, np.object, np.long)')
    new = packages("3.8", "numpy==1.24.4")
    differential.check("numpy-builtin-aliases", program, new=new, old=OLD, fails_with="FutureWarning")


def test_a_name_that_came_back_keeps_its_new_meaning(differential):
    run = differential.run(NEW, with_numpy("print(np.bool is np.bool_)"), ["numpy-builtin-aliases"])
    assert (run.out, run.fired) == ("True\n", ())


def test_current_libraries_still_get_the_errors_that_they_rely_on(differential):
    program = """
        import pandas, scipy.stats
        print(np.array([[1], [1, 2]]).shape)
        for call in (lambda: np.shape([[1], [1, 2]]), lambda: np.asarray([1], copy=False)):
            try:
                call()
            except ValueError:
                print("refused")
        print(pandas.Series([[1], [1, 2]]).tolist())
    """
    assert differential.run(NEW, with_numpy(program), WRAPPING).out == "(2,)\nrefused\nrefused\n[[1], [1, 2]]\n"


def test_wrapped_constructors_still_behave_as_built_in_functions(differential):
    program = """
        import pickle
        class Backend:
            convert = np.asarray
        print(Backend().convert([1]).tolist(), pickle.loads(pickle.dumps(np.array)) is np.array, np.array.__name__)
        print(np.array(object=[[1], []]).shape, np.array([[1], []], copy=False).shape)
    """
    assert differential.run(NEW, with_numpy(program), WRAPPING).out == "[1] True array\n(2,) (2,)\n"
