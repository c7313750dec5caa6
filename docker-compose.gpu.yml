# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
# A file of its own, because a reservation stops the start on a host with no GPU.
x-one-gpu: &one-gpu
  resources:
    reservations:
      devices:
        - driver: nvidia
          count: 1
          capabilities: [gpu]

services:
  trainer:
    deploy: *one-gpu

  server:
    build:
      target: gpu
    image: vaeserve:gpu
    deploy: *one-gpu
