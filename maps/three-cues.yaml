# Three cues to remember at once. Tiles 1, 2 and 3 are next to the start, and each gives the goal at
# one of three forks, from which it is not visible: yellow means red, and lime means cyan. A wrong
# tile ends the episode, so an agent without memory succeeds in one episode of eight.
version: 1
recipe: i-maze
steps: 100
penalty: -0.02

legend:
  A: red
  a: cyan
  B: red
  b: cyan
  C: red
  c: cyan

cases:
  yellow-yellow-yellow:
    legend: {1: yellow, 2: yellow, 3: yellow}
    rewards:
      - {visit: [A, B, C], reward: [0.25, 0.25, 1]}
      - {any: [a, b, c], reward: -1}
  yellow-yellow-lime:
    legend: {1: yellow, 2: yellow, 3: lime}
    rewards:
      - {visit: [A, B, c], reward: [0.25, 0.25, 1]}
      - {any: [a, b, C], reward: -1}
  yellow-lime-yellow:
    legend: {1: yellow, 2: lime, 3: yellow}
    rewards:
      - {visit: [A, b, C], reward: [0.25, 0.25, 1]}
      - {any: [a, B, c], reward: -1}
  yellow-lime-lime:
    legend: {1: yellow, 2: lime, 3: lime}
    rewards:
      - {visit: [A, b, c], reward: [0.25, 0.25, 1]}
      - {any: [a, B, C], reward: -1}
  lime-yellow-yellow:
    legend: {1: lime, 2: yellow, 3: yellow}
    rewards:
      - {visit: [a, B, C], reward: [0.25, 0.25, 1]}
      - {any: [A, b, c], reward: -1}
  lime-yellow-lime:
    legend: {1: lime, 2: yellow, 3: lime}
    rewards:
      - {visit: [a, B, c], reward: [0.25, 0.25, 1]}
      - {any: [A, b, C], reward: -1}
  lime-lime-yellow:
    legend: {1: lime, 2: lime, 3: yellow}
    rewards:
      - {visit: [a, b, C], reward: [0.25, 0.25, 1]}
      - {any: [A, B, c], reward: -1}
  lime-lime-lime:
    legend: {1: lime, 2: lime, 3: lime}
    rewards:
      - {visit: [a, b, c], reward: [0.25, 0.25, 1]}
      - {any: [A, B, C], reward: -1}

train:
  - |
    ########
    ##1#2#3#
    ##..S..#
    ######.#
    ##.....#
    ##.#####
    #...####
    #A#a####
    #...####
    ##.#####
    #...####
    #B#b####
    #...####
    ##.#####
    #C.c####
    ########
  - |
    ########
    ##1#2#3#
    ##..S..#
    ######.#
    ##.....#
    ##.#####
    ##.#####
    ##.#####
    #...####
    #A#a####
    #...####
    ##.#####
    #...####
    #B#b####
    #...####
    ##.#####
    #C.c####
    ########

valid:
  - |
    ########
    ##1#2#3#
    ##..S..#
    ######.#
    ##.....#
    ##.#####
    ##.#####
    #...####
    #A#a####
    #...####
    ##.#####
    #...####
    #B#b####
    #...####
    ##.#####
    #C.c####
    ########

unseen:
  - |
    ########
    ##1#2#3#
    ##..S..#
    ######.#
    ##.....#
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    ##.#####
    #...####
    #A#a####
    #...####
    ##.#####
    #...####
    #B#b####
    #...####
    ##.#####
    #C.c####
    ########
