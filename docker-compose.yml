# `docker compose up` trains the demo once into a volume, and serves it at http://127.0.0.1:8000.
name: vaeserve

services:
  trainer:
    build:
      context: .
      target: trainer
    image: vaeserve:trainer
    pull_policy: build
    # This does nothing once the folder holds a bundle.
    command: [demo, --no-serve, --output, /models/model]
    network_mode: none
    volumes:
      - models:/models

  server:
    build:
      context: .
      target: cpu
    image: vaeserve:cpu
    pull_policy: build
    depends_on:
      trainer:
        condition: service_completed_successfully
    environment:
      VAESERVE_API_KEY: ${VAESERVE_API_KEY:-}
      VAESERVE_WATCH: "true"
    ports:
      - 127.0.0.1:${VAESERVE_PORT:-8000}:8000
    volumes:
      - models:/models:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # The drain, and then the requests that were already accepted.
    stop_grace_period: 60s

volumes:
  models:
