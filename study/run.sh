#!/usr/bin/env bash
# The study of docs/results.md. Running it again resumes it.
set -euo pipefail
cd "$(dirname "$0")/.."
export OMP_NUM_THREADS=1 # a model this small gains more from a run on each core
out=runs/study
cores=${CORES:-$(getconf _NPROCESSORS_ONLN)}
tests=valid_seen,valid_unseen
perturbed=valid_seen+preconditions
sweep=(explore-rl sweep study/grpo.yaml --parallel "$cores")
mixes=(seed=0,1,2,3,4 mix=1:1,0:1,5:1,4:1:1,1:0 --out $out/arms)

[[ -d $out/blank ]] || python study/blank_model.py $out/blank
explore-rl train study/warm.yaml
explore-rl train study/excerpts.yaml

"${sweep[@]}" "${mixes[@]}" --equal task-updates --split $tests,$perturbed
"${sweep[@]}" "${mixes[@]}" --equal tokens --split $tests
tr , '\n' <<<"$tests,$perturbed" | xargs -P "$cores" -I {} \
  explore-rl eval $out/excerpts --split {} --mode explore-then-act --mismatched --out $out/start/{}

# Notes that are hard to read: whole digests, from the first half of the warm start.
"${sweep[@]}" seed=0,1,2,3 mix=2:1:3,5:1 --out $out/digests --equal tokens --split valid_seen \
  model=$out/warm/checkpoint-0 rollout.knowledge=digest rollout.explore_budget=16

report() { explore-rl report "${@:2}" --out "$out/$1.html" --tables "$out/tables/$1"; }
report task-updates $out/arms
report from-start $out/arms $out/start --against $out/excerpts/checkpoint-0
report tokens $out/arms --equal-tokens --against 5:1
report digests $out/digests --equal-tokens
