launch: 0; from explore_rl import launch; launch(__name__); r"""
model: HuggingFaceTB/SmolLM2-135M-Instruct
lora: {rank: 16, top_layers: 15}
env: {name: alfworld, split: generated-train}
mix: 1:2
steps: 9
optimizer: {learning_rate: 2e-4, batch_tokens: 2048}
rollout: {groups: 2, group_size: 8, max_turns: 6, explore_budget: 6, max_reply_tokens: 12, max_context: 2048, thought: false}
warm_start: {steps: 16, episodes: 2, learning_rate: 1e-3}
eval: {every: 30, limit: 12}
output_dir: runs/quickstart
# """
