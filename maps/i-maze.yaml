# I-Maze: after a yellow indicator go to red, and after a lime one to cyan.
version: 1
recipe: i-maze
steps: 50
penalty: -0.04

# Built in: # wall, + low wall, . floor, S start.
legend:
  R: red
  C: cyan

# Every map is used in both cases.
cases:
  yellow:
    legend: {I: yellow}
    rewards:
      - {visit: R, reward: 1}
      - {visit: C, reward: -1}
  lime:
    legend: {I: lime}
    rewards:
      - {visit: C, reward: 1}
      - {visit: R, reward: -1}

train:
  - |
    #######
    #I.S..#
    #++.++#
    #++.++#
    #++.++#
    #R...C#
    #######
  - |
    #######
    #I.S..#
    #++.++#
    #++.++#
    #++.++#
    #++.++#
    #++.++#
    #R...C#
    #######
  - |
    #######
    #I.S..#
    #++.++#
    #++.++#
    #++.++#
    #++.++#
    #++.++#
    #++.++#
    #++.++#
    #R...C#
    #######

valid:
  steps: 100
  penalty: -0.02
  maps:
    - |
      #######
      #I.S..#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #R...C#
      #######

unseen:
  steps: 100
  penalty: -0.02
  maps:
    - |
      #######
      #I.S..#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #R...C#
      #######
    - |
      #######
      #I.S..#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #++.++#
      #R...C#
      #######
