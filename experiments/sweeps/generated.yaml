# FRMQN with the `fast` preset, trained on generated maps that exclude the authors' test maps and
# patterns. I-Maze is omitted, because its generated maps equal the authors'.
task: [pattern-matching, single, seq, single-indicator, seq-indicator]
net: frmqn
seed: 0-2
maps: {exclude: paper}
