# FRMQN with the `fast` preset, but with the paper's memory sizes in training and evaluation.
task: i-maze
net: frmqn
seed: 0-2
minutes: null
maps: {source: paper}
network: {memory: 11}
eval: {memory: 49}
---
task: pattern-matching
net: frmqn
seed: 0-2
maps: {source: paper}
network: {memory: 9}
---
task: [single, seq, single-indicator, seq-indicator]
net: frmqn
seed: 0-2
maps: {source: paper, exclude: paper}
network: {memory: 9}
eval: {memory: 29}
