# Sequential Goals with Indicator: after yellow, cyan then red; after lime, red then cyan.
# For more maps: memq maps generate seq-indicator --count 1000 --out more.yaml
version: 1
recipe: seq-indicator
steps: 50
penalty: -0.04

# Built in: # wall, + low wall, . floor, S start.
legend:
  R: red
  C: cyan

# Every map is used in both cases.
# The second goal also starts the opposite chain, so its reward is 1.5 - 0.5 = 1.
cases:
  yellow:
    legend: {I: yellow}
    rewards:
      - {visit: [C, R], reward: [0.5, 1.5]}
      - {visit: [R, C], reward: [-0.5, -1.5]}
  lime:
    legend: {I: lime}
    rewards:
      - {visit: [R, C], reward: [0.5, 1.5]}
      - {visit: [C, R], reward: [-0.5, -1.5]}

train:
  - |
    ##########
    #C..+.+++#
    #.+++.+++#
    #.R...IS+#
    #...+.+++#
    #.....+++#
    #++++++++#
    ##########
  - |
    ##########
    #..+..+++#
    #..+.++++#
    #.....IS+#
    #++...+++#
    #..R.C+++#
    #++++++++#
    ##########
  - |
    ##########
    #..+.++++#
    #.++.++++#
    #.RC.IS++#
    #....++++#
    #++++++++#
    #++++++++#
    ##########
  - |
    ##########
    #....++++#
    #..+.++++#
    #.R+.IS++#
    #.C+.++++#
    #++++++++#
    #++++++++#
    ##########

valid:
  - |
    ##########
    #..+..+++#
    #C...++++#
    #+.+..IS+#
    #...+.+++#
    #..R+.+++#
    #++++++++#
    ##########

unseen:
  - |
    ##########
    #......++#
    #+....R++#
    #.C....++#
    #.+.+..IS#
    #.+..++++#
    #......++#
    ##########
  - |
    ##########
    #C.+R++++#
    #..+.++++#
    #..+.IS++#
    #....++++#
    #++++++++#
    #++++++++#
    ##########

large:
  steps: 100
  penalty: -0.02
  maps:
    - |
      #############
      #.......+.++#
      #....++++.++#
      #.......+R++#
      #...++....++#
      #.........IS#
      #.......++++#
      #...C.....++#
      #........+++#
      #.+...+...++#
      #############
