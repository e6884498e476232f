"""Grids of training runs and of evaluations, each cell in a process of its own."""
