"""Speed, as ratios measured side by side. `python -m benchmarks` runs all that need no GPU."""
