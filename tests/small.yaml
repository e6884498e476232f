lora: null
precision: fp32
env: {name: alfworld, split: generated-train}
mix: 0:1
steps: 2
optimizer: {learning_rate: 1e-3}
rollout: {groups: 2, group_size: 4, max_turns: 5, explore_budget: 5, max_reply_tokens: 10, max_context: 2048, thought: false}
sampler: {backend: torch}
eval: {every: 0, limit: 4}
