"""The steps from a check's violations to findings. `run.py` has their order."""
