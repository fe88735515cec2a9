"""Balance gymnasium's CartPole without a deep-learning framework."""

import gymnasium
from reinforce import train

if __name__ == "__main__":
    train(gymnasium.make("CartPole-v1"))
