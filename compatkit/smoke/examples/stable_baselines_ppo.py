"""PPO balances CartPole: stable-baselines on TensorFlow 1."""

import gym
from stable_baselines import PPO2
from stable_baselines.common.vec_env import DummyVecEnv


def main() -> None:
    env = DummyVecEnv([lambda: gym.make("CartPole-v1")])
    model = PPO2("MlpPolicy", env, n_steps=128, noptepochs=2)
    model.learn(total_timesteps=512)
    model.save("cartpole")

    observation, total, done = env.reset(), 0.0, [False]
    while not done[0]:
        action, _ = model.predict(observation, deterministic=True)
        observation, reward, done, _ = env.step(action)
        total += reward[0]
    print(f"reward {total:.0f}")


if __name__ == "__main__":
    main()
