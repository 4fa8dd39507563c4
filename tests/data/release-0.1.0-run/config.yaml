task: i-maze
net: drqn
preset: debug
seed: 0
steps: 3000
minutes: null
device: cpu
precision: auto
actors: 1
threads: null
maps:
  source: null
  exclude: null
  seed: 0
  train: 40
  valid: 10
  unseen: 26
  large: 10
camera:
  kind: builtin
  width: 32
  height: 32
  cache_megabytes: 256
network:
  filters: 2
  units: 4
  stack: 12
  memory: null
  window: null
  pixel_mean: 100
  pixel_scale: 50
acting:
  episodes: 8
  epsilon: 0.4
  ladder: 4
  anneal_steps: 1000
  opening: 0
  first_maps: null
  step_limit: null
replay:
  steps: 100000
  megabytes: 512
  sampler: episodes
  priority_exponent: 0.6
  importance_exponent: 0.4
  ratio: 2.0
  warmup: 200
learner:
  batch: 8
  burst: 2
  optimizer: adamw
  rate: 0.0005
  final_rate: 0.03
  weight_decay: 0.0
  max_gradient_norm: 1
  pixel_noise: 0.0
  loss: mean
  discount: 0.98
  trace: 0.9
  double: true
  target_rate: 0.1
  bootstrap_timeouts: true
  clip_rewards: false
eval:
  every: 0.5
  episodes: null
  seed: 0
  memory: null
  window: null
