# One arm of the study. Its settings were fixed on valid_train. `steps` counts task updates in the study's sweep.
model: runs/study/excerpts/checkpoint-0
lora: null
precision: fp32
env: {name: alfworld, split: train, eval_split: valid_train}
steps: 60
optimizer: {learning_rate: 1e-4}
rollout:
  groups: 8
  group_size: 8
  max_turns: 12
  explore_budget: 30
  max_reply_tokens: 6
  max_context: 1024
  thought: false
  knowledge: excerpt
prompts: {task: "{opening}", explore: "explore {opening}", knowledge: "{prompt} notes {knowledge}", correction: ""}
sampler: {backend: torch}
eval: {every: 0, limit: null, mismatched: true}
save_every: 2
output_dir: runs/study/grpo
