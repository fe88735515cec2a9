"""DI-engine's QMIX on simple_spread, with each environment in a subprocess. START_METHOD is fork or spawn."""

import os


def main() -> None:
    # Imported here, because a spawned child imports this file again and needs none of it.
    from ding.entry import serial_pipeline
    from dizoo.petting_zoo.config.ptz_simple_spread_qmix_config import create_config, main_config

    main_config.env.update(collector_env_num=2, evaluator_env_num=1, n_evaluator_episode=1)
    if "START_METHOD" in os.environ:  # The default is spawn on Windows, and fork elsewhere.
        main_config.env.manager = {"context": os.environ["START_METHOD"]}
    policy = main_config.policy
    policy.cuda = False
    policy.model.hidden_size_list = [32, 32]
    policy.collect.update(env_num=2, n_sample=8)
    policy.eval.env_num = 1
    policy.learn.update(update_per_collect=4, batch_size=4)
    serial_pipeline((main_config, create_config), seed=0, max_train_iter=8)


if __name__ == "__main__":
    main()
