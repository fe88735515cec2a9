"""Ray, PARL and what they need. Every run has loopback as its only network."""

import pytest

from tests.runtime.differential import packages
from tests.runtime.environments import TODAY

pytestmark = pytest.mark.network

RAY_0_7 = packages("3.7", "ray==0.7.1 protobuf==3.8.0 psutil setuptools", as_of="2019-07-01", contained=True)
RAY_0_8 = packages("3.7", "ray==0.8.5 setuptools", as_of="2020-05-20", contained=True)
RAY_1_1 = packages("3.7", "ray==1.1.0 aioredis==1.3.1 setuptools", as_of="2021-03-15", contained=True)
RAY_1_1_LATER = packages("3.7", "ray==1.1.0 aioredis==2.0.1 setuptools", as_of="2022-01-15", contained=True)
RLLIB_1_1 = packages(
    "3.7",
    "ray[tune]==1.1.0 torch==1.7.1 gym==0.17.3 opencv-python-headless==4.2.0.34 dm-tree lz4 scipy setuptools",
    as_of="2021-03-15",
    contained=True,
)
RAY_2 = packages("3.12", "ray[rllib]==2.61.0 torch==2.9.1 pillow", as_of=TODAY, contained=True)


def test_prometheus_serves_on_an_empty_address(differential):
    program = """
        import prometheus_client, urllib.request
        prometheus_client.Gauge("lives", "").set(3)
        prometheus_client.start_http_server(8123, addr="")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        print(direct.open("http://127.0.0.1:8123").read().splitlines()[-1])
    """
    new, old = (packages("3.7", f"prometheus-client=={version}", contained=True) for version in ("0.14.0", "0.13.1"))
    differential.check("prometheus-empty-address", program, new=new, old=old, fails_with="gaierror")


@pytest.mark.exhaustive
def test_a_parl_master_starts_with_loopback_alone(differential):
    program = """
        import socket
        from parl.remote.master import Master
        from parl.utils import get_ip_address
        master = Master(port=8010)
        socket.create_connection((master.master_ip.strip(), 8010)).close()
        print(get_ip_address())
    """
    parl = packages("3.6", "parl==1.4.3 setuptools", as_of="2021-04-01", contained=True)
    # No release of PARL does better, so there is no old side.
    run = differential.check("parl-local-address", program, new=parl, old=None, fails_with="'NoneType' object")
    assert run.out.splitlines()[-1] == "127.0.0.1"


@pytest.mark.exhaustive
def test_the_old_redis_client_works_against_the_server_in_ray(differential):
    program = """
        import asyncio, importlib.util, os, subprocess
        import aioredis
        from aioredis.pubsub import Receiver
        ray = os.path.dirname(importlib.util.find_spec("ray").origin)
        server = [ray + "/core/src/ray/thirdparty/redis/src/redis-server", "--port", "7001", "--requirepass", "word"]

        async def connect():
            return await aioredis.create_redis_pool(address=("127.0.0.1", 7001), password="word")

        async def main():
            try:
                await connect()
            except ConnectionError:
                print("refused")
            redis = subprocess.Popen(server + ["--bind", "127.0.0.1"], stdout=subprocess.PIPE)
            next(line for line in redis.stdout if b"Ready to accept" in line)
            client, receiver = await connect(), Receiver()
            print(await client.set("port", 8265), await client.get("port"), await client.hget("absent", "value"))
            await client.subscribe(receiver.channel("logs"))
            await client.psubscribe(receiver.pattern(b"ACTOR:*"))
            print(await client.publish("logs", "line"))
            async for sender, message in receiver.iter():
                print(sender.name, sender.is_pattern, message)
                if sender.is_pattern:
                    break
                await client.publish("ACTOR:1", b"alive")
            client.close()
            await client.wait_closed()
            redis.kill()

        asyncio.get_event_loop().run_until_complete(main())
    """
    fails_with = "No module named 'aioredis.pubsub'"
    differential.check("aioredis-1-client", program, new=RAY_1_1_LATER, old=RAY_1_1, fails_with=fails_with)


@pytest.mark.exhaustive
def test_driver_ids_are_job_ids(differential):
    program = """
        import ray
        print(ray.DriverID.nil().is_nil(), set(ray.DriverID.nil().hex()), ray.ObjectID.nil().is_nil())
    """
    differential.check("ray-id-names", program, new=RAY_1_1, old=RAY_0_7, fails_with="has no attribute 'DriverID'")


@pytest.mark.exhaustive
@pytest.mark.parametrize("new", [RAY_1_1, RAY_2], ids=["1.1", "2"])
def test_ray_starts_with_its_old_arguments(differential, new):
    program = """
        import os, ray
        folder = os.environ["TMPDIR"] + "/r"
        ray.init(
            num_cpus=1, object_store_memory=100_000_000, temp_dir=folder, include_webui=False, redis_password="word",
            redis_max_memory=50_000_000, huge_pages=False, log_to_driver=False,
        )
        print(ray.get(ray.remote(lambda: 42).remote()), "session_latest" in os.listdir(folder))
    """
    run = differential.check("ray-init-arguments", program, new=new, old=RAY_0_8, fails_with="temp_dir")
    assert "init(huge_pages=) has no equivalent" in run.err


@pytest.mark.exhaustive
def test_a_trainer_trains_under_its_old_name(differential):
    program = """
        import ray
        from ray.rllib.agents import dqn, impala, marwil, ppo, sac, trainer as base
        from ray.rllib.agents.registry import get_agent_class
        from ray.rllib.agents.callbacks import DefaultCallbacks
        from ray.rllib.agents.ppo.ppo import PPOTrainer
        from ray.rllib.agents.trainer import Trainer
        trainers = (PPOTrainer, ppo.APPOTrainer, dqn.DQNTrainer, sac.SACTrainer, impala.ImpalaTrainer, marwil.BCTrainer)
        print([issubclass(trainer, Trainer) for trainer in trainers])
        print(base.Trainer is Trainer, get_agent_class("PPO") is PPOTrainer)
        print([package.DEFAULT_CONFIG["gamma"] for package in (dqn, impala, marwil, ppo, sac)])
        ray.init(num_cpus=1, object_store_memory=100_000_000, include_dashboard=False, log_to_driver=False)
        config = ppo.DEFAULT_CONFIG.copy()
        config.update(framework="torch", num_workers=0, train_batch_size=256, num_sgd_iter=1, gamma=0.9)
        trainer = ppo.PPOTrainer(config=config, env="CartPole-v1")
        print(trainer.train()["training_iteration"], trainer.config["gamma"])
    """
    fails_with = "No module named 'ray.rllib.agents'"
    run = differential.check("ray-rllib-agents", program, new=RAY_2, old=RLLIB_1_1, fails_with=fails_with)
    assert "defaults, configuration keys and result keys differ" in run.err


@pytest.mark.exhaustive
def test_tune_modules_are_found_where_they_were(differential):
    program = """
        from ray.tune.suggest import ConcurrencyLimiter
        from ray.tune.suggest.basic_variant import BasicVariantGenerator
        from ray.tune.suggest.suggestion import Searcher
        from ray.tune.sample import Categorical
        from ray.tune.trial import Trial
        from ray.rllib.utils.torch_ops import sequence_mask
        import torch
        print(issubclass(ConcurrencyLimiter, Searcher), Categorical([3]).sample(), Trial.RUNNING)
        print(sequence_mask(torch.tensor([1, 2])).tolist(), BasicVariantGenerator.__name__)
    """
    fails_with = "No module named 'ray.tune.suggest'"
    differential.check("ray-tune-moved-modules", program, new=RAY_2, old=RLLIB_1_1, fails_with=fails_with)
