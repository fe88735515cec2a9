"""Code for a larger machine, with real torch, TensorFlow and Ray. It needs a machine without a GPU."""

import glob

import pytest

from tests.runtime.differential import packages
from tests.runtime.environments import TODAY
from tests.runtime.test_framework_shims import NEW_TORCH, OLD_TENSORFLOW, OLD_TORCH

pytestmark = [
    pytest.mark.network,
    pytest.mark.exhaustive,
    pytest.mark.skipif(bool(glob.glob("/proc/driver/nvidia/gpus/*")), reason="this machine has a GPU"),
]

RAY_1_1 = packages(
    "3.7",
    "ray[rllib]==1.1.0 torch==1.7.1 gym==0.17.3 numpy==1.19.5 atari-py==0.2.6",
    as_of="2021-01-15",
    contained=True,
)
RAY_1_13 = packages(
    "3.9", "ray[tune]==1.13.0 numpy==1.22.4 protobuf==3.20.1 setuptools==66.1.1", as_of="2022-06-15", contained=True
)
NEW_RAY = packages("3.12", "ray==2.61.0", as_of=TODAY, contained=True)


@pytest.mark.parametrize("where", [OLD_TORCH, NEW_TORCH], ids=["old", "new"])
def test_torch_code_for_a_gpu_trains(differential, where):
    program = """
        import pickle, torch
        net = torch.nn.Linear(2, 1).cuda().to("cuda:0").to(torch.device("cuda"))
        torch.cuda.set_device(0)
        torch.set_default_tensor_type("torch.cuda.FloatTensor")
        x = torch.ones(1, 2, device="cuda") + torch.cuda.FloatTensor([[1, 2]]) + torch.tensor(1.0).to(0)
        net(x.type("torch.cuda.FloatTensor").to(device="cuda", non_blocking=True)).sum().backward()
        torch.serialization.register_package(0, lambda storage: "cuda:0", lambda storage, location: None)
        torch.save(net.weight.grad, "from-a-gpu.pt")
        @torch.jit.script
        def scripted(x):
            return x + torch.zeros(2)
        print(scripted(torch.load("from-a-gpu.pt")).tolist(), pickle.loads(pickle.dumps(torch.ones)) is torch.ones)
    """
    done = differential.check("cpu-for-cuda", program, new=where, old=None, fails_with="NVIDIA driver")
    assert done.out == "[[3.0, 4.0]] True\n" and "the CPU is used" in done.err


def test_a_tensorflow_graph_for_a_gpu_runs(differential):
    program = """
        import tensorflow as tf
        with tf.device("/gpu:0"):
            weight = tf.Variable(2.0)
        with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1)) as session:
            session.run(weight.initializer)
            print(session.run(weight))
    """
    differential.check("cpu-for-cuda", program, new=OLD_TENSORFLOW, old=None, fails_with="Cannot assign a device")


@pytest.mark.parametrize("where", [RAY_1_13, NEW_RAY], ids=["1.13", "newest"])
def test_tasks_and_actors_fit(differential, where):
    program = """
        import ray
        ray.init(num_gpus=2, object_store_memory=10**13, include_dashboard=False)
        @ray.remote(num_cpus=900, num_gpus=1)
        class Learner:
            def gpus(self):
                return ray.get(ray.remote(num_cpus=900)(lambda: ray.get_gpu_ids()).remote())
        learners = [Learner.remote() for _ in range(2)]
        print(ray.get([learner.gpus.remote() for learner in learners]))
    """
    done = differential.check("ray-fit-machine", program, new=where, old=None, fails_with="ValueError", timeout=100)
    assert done.out.endswith("[[], []]\n")


def test_rllib_under_tune_fits(differential):
    program = """
        import ray
        from ray import tune
        ray.init(include_dashboard=False)
        config = dict(env="CartPole-v0", framework="torch", num_gpus=1, num_workers=900, train_batch_size=400)
        trial, = tune.run("PPO", config=config, stop={"training_iteration": 1}, verbose=0).trials
        print(trial.status)
    """
    done = differential.check("ray-fit-machine", program, new=RAY_1_1, old=None, fails_with="Insufficient cluster")
    assert done.out.endswith("TERMINATED\n") and "not 900" in done.err
