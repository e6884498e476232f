#!/usr/bin/env bash
# From the project's folder: sbatch launchers/slurm.sh recipes/interleave.yaml [key=value ...]
# A job that is pre-empted saves, is queued again, and resumes. Every node must see output_dir.
#SBATCH --job-name=explore-rl
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
MAIN_NODE=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
export MAIN_NODE

# Single quotes, because each node has its own SLURM_NODEID.
srun --kill-on-bad-exit bash -c 'exec accelerate launch --config_file "launchers/${LAUNCHER:-ddp}.yaml" \
  --num_machines "$SLURM_NNODES" --num_processes "$((SLURM_NNODES * SLURM_GPUS_ON_NODE))" \
  --machine_rank "$SLURM_NODEID" --main_process_ip "$MAIN_NODE" --main_process_port 29500 "$@"' launch "$@"
