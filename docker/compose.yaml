# In this directory: docker compose run --rm --build check
name: memq

x-cpu: &cpu
  image: memq:cpu
  pull_policy: never  # an image with this name in a registry would be a third party's
  build: &build
    context: ..
    dockerfile: docker/Dockerfile
  platform: linux/amd64  # the game's native libraries support no other platform
  init: true  # reaps orphaned Ray and Minecraft processes, and forwards signals
  shm_size: 4gb  # for Ray's object store
  volumes:
    - runs:/home/memq/runs
    - views:/home/memq/.local/share/memq
    - cache:/home/memq/.cache

services:
  check:
    <<: *cpu
    entrypoint: [memq, minecraft, check, --out, runs/minecraft-check.png]
  capture:
    <<: *cpu
    entrypoint: [memq, minecraft, capture]
  train:
    <<: *cpu
    entrypoint: [memq, train]
  train-gpu:
    <<: *cpu
    entrypoint: [memq, train]
    profiles: [gpu]
    image: memq:gpu
    build:
      <<: *build
      args: {DEVICE: gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  runs:
  views:
  cache:
