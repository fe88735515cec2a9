"""Balance gym's CartPole without a deep-learning framework."""

import gym
from reinforce import train

if __name__ == "__main__":
    train(gym.make("CartPole-v1"))
