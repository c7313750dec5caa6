# docker compose -f docker-compose.yml -f deploy/docker-compose.replicas.yml up
# Paths are relative to the first file, so to the repository's root.
services:
  server:
    ports: !reset []
    environment:
      # Docker gives the proxy an address from these, and the replicas publish no port of their own.
      VAESERVE_TRUSTED_PROXIES: 172.16.0.0/12,192.168.0.0/16
    deploy:
      replicas: 2

  proxy:
    image: nginx:1.28-alpine
    entrypoint: [nginx]
    command: [-g, daemon off;]
    user: nginx
    depends_on:
      server:
        condition: service_healthy
    ports:
      - 127.0.0.1:${VAESERVE_PORT:-8000}:8080
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/nginx.conf:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 60s
