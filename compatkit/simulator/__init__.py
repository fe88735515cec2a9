"""CARLA: installs, clients, launching and the stand-in server."""
