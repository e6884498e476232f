# The first half of the warm start: random weights learn the world, the teacher, and whole digests.
model: runs/study/blank
lora: null
precision: fp32
env: [{name: alfworld, split: train}, {name: alfworld, split: generated-train}]
steps: 0
optimizer: {weight_decay: 0.05}
rollout: {max_turns: 12, explore_budget: 16, max_reply_tokens: 6, max_context: 1024, thought: false, knowledge: digest}
prompts: {task: "{opening}", explore: "explore {opening}", knowledge: "{prompt} notes {knowledge}", correction: ""}
sampler: {backend: torch}
warm_start: {steps: 5000, episodes: 10, mix: {task: 3, explore: 3, informed: 4}, learning_rate: 1.5e-3, from_scratch: true}
eval: {every: 0}
output_dir: runs/study/warm
