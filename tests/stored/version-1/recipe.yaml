version: 1
model: model
lora:
  rank: 1
  alpha: 32
  top_layers: 1
precision: fp32
env:
- name: alfworld
  split: generated-train
  eval_split:
  weight: 1
mix: 1:1:1
steps: 3
optimizer:
  learning_rate: 0.001
  weight_decay: 0.0
  max_grad_norm: 1.0
  epochs: 1
  batch_tokens:
loss:
  clip_low: 0.2
  clip_high: 0.2
  kl: 0.1
  max_sampler_ratio: 3.0
reward:
  task: success
  terms: {}
  explore_weight: 1.0
rollout:
  groups: 1
  group_size: 2
  max_turns: 2
  explore_budget: 2
  temperature: 1.0
  max_reply_tokens: 10
  max_summary_tokens: 512
  max_context: 2048
  thought: false
  thinking: false
  list_actions: false
  memory: false
  knowledge: digest
prompts:
  system: "You act in a text world.\n{instructions}\n{reply_form}"
  task: "Complete the task.\n\n{opening}"
  explore: "You have no task. Explore: visit places, find objects and try what can
    be done with them. When nothing is left to find, your action is: done\n\n{opening}"
  knowledge: "You explored this world, and it was then reset. Your notes:\n{knowledge}\n\
    \n{prompt}"
  summary: 'Exploring is over, and the world will now be reset. Instead of an action,
    write short notes for a task here: the places, where each object was first, what
    worked, and what failed.'
  correction: That was no action. {reply_form}
sampler:
  backend: torch
  url: []
  concurrency:
  gpu_memory: 0.6
  timeout: 600.0
  retries: 6
warm_start:
  steps: 0
  episodes: 8
  policy: teacher
  mix: 1:1
  from_scratch: false
  learning_rate: 0.0005
  cache:
eval:
  every: 3
  split:
  modes:
  - explore-then-act
  temperature: 0.4
  samples: 1
  limit: 2
  mismatched: false
log_with: []
save_every: 30
keep_checkpoints:
output_dir: run
seed: 0
