"""Which exact versions make this RL code run, and how do we know?"""

__version__ = "0.1.0"
