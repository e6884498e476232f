#!/usr/bin/env bash
# The study of docs/results.md. Running it again resumes it.
set -euo pipefail
cd "$(dirname "$0")/.."
export OMP_NUM_THREADS=1 # a model this small gains more from a run on each core
out=runs/study
cores=${CORES:-$(getconf _NPROCESSORS_ONLN)}
tests=valid_seen,valid_unseen
perturbed=valid_seen+moved
sweep=(explore-rl sweep study/grpo.yaml mix=1:0,5:1,1:1,0:1,4:1:1,1:1:1 seed=0,1,2 --out $out/arms --parallel "$cores")

[[ -d $out/blank ]] || python study/blank_model.py $out/blank
explore-rl train study/warm.yaml
explore-rl train study/excerpts.yaml

"${sweep[@]}" --equal task-updates --split $tests,$perturbed
"${sweep[@]}" --equal tokens --split $tests
tr , '\n' <<<"$tests,$perturbed" | xargs -P "$cores" -I {} \
  explore-rl eval $out/excerpts --split {} --mode explore-then-act --mismatched --out $out/start/{}

explore-rl report $out/arms --out $out/report.html --tables $out/tables/task-updates
explore-rl report $out/arms --equal-tokens --against 5:1 --out $out/equal-tokens.html --tables $out/tables/tokens
explore-rl report $out/arms $out/start --against $out/excerpts/checkpoint-0 --out $out/from-start.html --tables $out/tables/start
