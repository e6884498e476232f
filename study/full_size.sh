#!/usr/bin/env bash
# The paper's main table: two models, three worlds, untrained, task-only and 5:1. It has not been run.
# It is 36 runs, each on one 80 GB GPU, as many at once as there are GPUs. Running it again resumes it.
set -euo pipefail
out=runs/paper
models=Qwen/Qwen3-4B,Qwen/Qwen2.5-7B-Instruct

for place in alfworld/valid_unseen scienceworld/test textcraft/test; do
  world=${place%/*} split=${place#*/}
  explore-rl compare $models --env "$world" --split "$split" --mode explore-then-act --limit 300 --samples 3 \
    --mismatched --out "$out/$world/untrained"
  explore-rl sweep paper env.name="$world" model=$models mix=1:0,5:1 seed=0,1,2 --equal task-updates --split "$split" \
    --out "$out/$world/trained"
  explore-rl report "$out/$world" --out "$out/$world.html" --tables "$out/tables"
done
