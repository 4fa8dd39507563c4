# The paper's full protocol: its hyperparameters, step budgets, maps and seed counts.
# docs/results.md estimates the cost. Add `--camera minecraft` to train on the game's frames too.
task: [i-maze, pattern-matching]
net: [dqn, drqn, mqn, rmqn, frmqn]
seed: 0-9
preset: paper
maps: {source: paper}
---
task: [single, seq, single-indicator, seq-indicator]
net: [dqn, drqn, mqn, rmqn, frmqn]
seed: 0-3
preset: paper
maps: {source: paper}
