import pytest

from tests.runtime.environments import NEW, OLD
from tests.runtime.test_framework_shims import NEW_TORCH, OLD_TENSORFLOW, OLD_TORCH

pytestmark = pytest.mark.network
SHIM = "output-folders"


@pytest.mark.parametrize("where", [OLD, NEW], ids=["old", "new"])
def test_only_the_projects_own_folders_are_made_and_only_to_write(differential, where):
    program = """
        import os, pathlib, pickle, sys, numpy, pandas
        numpy.save("weights/first/actor.npy", [1])
        pandas.DataFrame({"a": [1]}).to_csv(os.path.abspath("tables/returns.csv"))
        pathlib.Path("notes/seed.txt").write_text("1")
        class Store:
            opener = open
        pickle.loads(pickle.dumps(open))(file="logs/run.txt", mode="a").close()
        Store().opener(b"logs/run.txt").close()
        elsewhere = os.path.join(os.path.dirname(sys.executable), "author", "model.pt")
        for path, mode in [("data/maps.txt", "r"), ("data/maps.txt", "r+"), ("~/a/b.txt", "w"), (elsewhere, "w")]:
            try:
                open(path, mode)
            except FileNotFoundError:
                print(os.path.exists(os.path.dirname(path)))
        print(*map(os.listdir, ["weights/first", "tables", "logs", "notes"]))
    """
    run = differential.check(SHIM, program, new=where, old=None, fails_with="No such file or directory")
    assert run.out == "False\n" * 4 + "['actor.npy'] ['returns.csv'] ['run.txt'] ['seed.txt']\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize("where", [OLD_TORCH, NEW_TORCH], ids=["old", "new"])
def test_torch_saves(differential, where):
    program = "import torch; torch.save(torch.ones(1), 'models/actor.pt'); print(torch.load('models/actor.pt'))"
    assert differential.check(SHIM, program, new=where, old=None, fails_with="models").out == "tensor([1.])\n"


@pytest.mark.exhaustive
def test_tensorflow_and_h5py_save(differential):
    program = """
        import os, h5py, tensorflow as tf
        h5py.File("keras/model.h5", "w").close()
        weight, session = tf.Variable(1.0), tf.Session()
        session.run(weight.initializer)
        tf.train.Saver().save(session, "runs/first/model")
        print(os.listdir("keras"), "model.index" in os.listdir("runs/first"))
    """
    run = differential.check(SHIM, program, new=OLD_TENSORFLOW, old=None, fails_with="create file")
    assert run.out == "['model.h5'] True\n"
