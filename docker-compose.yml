# A fleet on one Docker host. Nothing here has authentication, so every port is on loopback. See docs/fleet.md.
name: loopforge

x-database: &database
  POSTGRES_SEEDS: postgres
  POSTGRES_USER: temporal
  POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U temporal
      interval: 2s
      retries: 60

  schema:
    image: temporalio/admin-tools:1.31.0
    depends_on:
      postgres: { condition: service_healthy }
    environment: *database
    volumes: [./infra:/infra:ro]
    entrypoint: [sh, /infra/create-schema.sh]

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      <<: *database
      DB: postgres12
      DB_PORT: 5432
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /infra/dynamic-config.yaml
    volumes: [./infra:/infra:ro]
    ports: ["127.0.0.1:7233:7233"]

  namespace:
    image: temporalio/admin-tools:1.31.0
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    volumes: [./infra:/infra:ro]
    entrypoint: [sh, /infra/create-namespace.sh]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on: [temporal]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8080:8080"]

  hub:
    build: { context: ., dockerfile: infra/Dockerfile }
    restart: unless-stopped
    entrypoint:
      [
        sh,
        -c,
        "git init -q --bare /data/hub.git && exec git daemon --base-path=/data --export-all --enable=receive-pack --max-connections=0",
      ]
    volumes: [hub:/data]
    ports: ["127.0.0.1:9418:9418"]

  worker:
    build: { context: ., dockerfile: infra/Dockerfile }
    restart: unless-stopped
    init: true
    depends_on:
      namespace: { condition: service_completed_successfully }
      hub: { condition: service_started }
    # The sandbox makes user namespaces and mounts its own /proc, which Docker's default profiles forbid.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    stop_grace_period: 10m
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      LOOPFORGE_HUB: git://hub/hub.git
      LOOPFORGE_KEY: /run/secrets/key
      ANTHROPIC_API_KEY:
      CODEX_API_KEY:
    secrets: [key]
    # A volume of its own for each replica. The kernel cannot keep a layer on the container's own overlay.
    volumes: [/data]

secrets:
  key:
    file: ${LOOPFORGE_KEY:?Make one with loopforge init --key FILE, and name it in LOOPFORGE_KEY}

volumes:
  database:
  hub:
