# The second half of the warm start: the same model learns to explore for longer, and to act on excerpts.
model: runs/study/warm/checkpoint-0
lora: null
precision: fp32
env: [{name: alfworld, split: train}, {name: alfworld, split: generated-train}]
steps: 0
optimizer: {weight_decay: 0.05}
rollout: {max_turns: 12, explore_budget: 30, max_reply_tokens: 6, max_context: 1024, thought: false, knowledge: excerpt}
prompts: {task: "{opening}", explore: "explore {opening}", knowledge: "{prompt} notes {knowledge}", correction: ""}
sampler: {backend: torch}
warm_start: {steps: 1200, episodes: 10, mix: {task: 3, explore: 3, informed: 4}, learning_rate: 1e-3, from_scratch: true}
eval: {every: 0}
output_dir: runs/study/excerpts
seed: 1
