"""Interleaved GRPO. Start at `trainer.py`, whose `train_step` is one step from top to bottom."""
