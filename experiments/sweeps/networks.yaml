# All five networks, with the same hyperparameters, step budget and three learning rates.
task: [i-maze, pattern-matching, single, seq, single-indicator, seq-indicator]
net: [dqn, drqn, mqn, rmqn, frmqn]
seed: 0-2
minutes: null
maps: {source: paper, exclude: paper}
learner:
  learning_rate: [5e-4, 1e-3, 2e-3]
