# The first 100,000 of the paper's 15 million steps, with its ε schedule.
task: i-maze
net: frmqn
preset: paper
steps: 100000
maps: {source: paper}
acting: {anneal_fraction: null}
eval: {interval_fraction: 0.1}
