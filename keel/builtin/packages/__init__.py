"""One algorithm, in converge.py, over a small class for each package manager."""
