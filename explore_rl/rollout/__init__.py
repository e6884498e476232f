"""Plays episodes with a policy. One loop serves training, evaluation, warm starts and scripted policies."""
