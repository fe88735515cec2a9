"""Running a notebook as a program, without Jupyter: `python -m compatkit_runtime.notebook train.ipynb`."""
