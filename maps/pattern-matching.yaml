# Pattern Matching: go to cyan if the rooms look the same from the start, else to red.
# They are seen from opposite sides, so a matching room is rotated by 180 degrees.
# For more maps: memq maps generate pattern-matching --count 1000 --out more.yaml
version: 1
recipe: pattern-matching
steps: 50
penalty: -0.04

# Built in: # wall, + low wall, . floor, S start.
legend:
  R: red
  C: cyan
  Y: yellow
  L: lime

cases:
  same:
    rewards:
      - {visit: C, reward: 1}
      - {visit: R, reward: -1}
  different:
    rewards:
      - {visit: R, reward: 1}
      - {visit: C, reward: -1}

train:
  - case: same
    map: |
      ###########
      #YYL+++YYY#
      #LYL.S.LYL#
      #YYY+.+LYY#
      #++++.++++#
      #+++R.C+++#
      ###########
  - case: different
    map: |
      ###########
      #YYL+++LYL#
      #LYL.S.LLL#
      #YYY+.+YLY#
      #++++.++++#
      #+++R.C+++#
      ###########
  - case: same
    map: |
      ###########
      #YLL+++YYY#
      #LYL.S.LYL#
      #YYY+.+LLY#
      #++++.++++#
      #+++R.C+++#
      ###########
  - case: different
    map: |
      ###########
      #YYY+++YYY#
      #LYY.S.LYL#
      #YYY+.+LLY#
      #++++.++++#
      #+++R.C+++#
      ###########

valid:
  - case: same
    map: |
      ###########
      #LYL+++LYY#
      #LYY.S.YYL#
      #YYL+.+LYL#
      #++++.++++#
      #+++R.C+++#
      ###########
  - case: different
    map: |
      ###########
      #LYL+++LLY#
      #LYY.S.LYL#
      #YYL+.+YLY#
      #++++.++++#
      #+++R.C+++#
      ###########

unseen:
  - case: same
    map: |
      ###########
      #LLL+++LYY#
      #YYL.S.LYY#
      #YYL+.+LLL#
      #++++.++++#
      #+++R.C+++#
      ###########
  - case: different
    map: |
      ###########
      #YYY+++LYY#
      #LLY.S.LYY#
      #YYY+.+LLL#
      #++++.++++#
      #+++R.C+++#
      ###########
