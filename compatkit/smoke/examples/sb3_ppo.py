"""PPO balances CartPole: Stable-Baselines3, which makes the environment with gym up to 1.8 and gymnasium from 2.0."""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy


def main() -> None:
    torch.set_num_threads(1)
    env = make_vec_env("CartPole-v1", n_envs=2)
    model = PPO("MlpPolicy", env, n_steps=128, n_epochs=2, device="cpu")
    model.learn(total_timesteps=512)
    model.save("cartpole")

    restored = PPO.load("cartpole", device="cpu")
    reward, _ = evaluate_policy(restored, make_vec_env("CartPole-v1"), n_eval_episodes=2)
    print(f"mean reward {reward:.1f}")


if __name__ == "__main__":
    main()
