# The second half of the warm start: the same model learns to act on excerpts. Every arm of the study begins here.
model: runs/study/warm/checkpoint-0
lora: null
precision: fp32
env: [{name: alfworld, split: train}, {name: alfworld, split: generated-train}]
steps: 0
optimizer: {weight_decay: 0.05}
rollout: {max_turns: 12, explore_budget: 16, max_reply_tokens: 6, max_context: 1024, thought: false, knowledge: excerpt}
prompts: {task: "{opening}", explore: "explore {opening}", knowledge: "{prompt} notes {knowledge}", correction: ""}
sampler: {backend: torch}
warm_start: {steps: 1500, episodes: 10, mix: {task: 3, explore: 1, informed: 6}, learning_rate: 1e-3, from_scratch: true}
eval: {every: 0}
output_dir: runs/study/excerpts
seed: 1
