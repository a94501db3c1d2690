# Hookwharf in one process, with its own PostgreSQL. From the repository's root:
#
#   make image && docker load -i dist/hookwharf-image.tar
#   (umask 077; docker run --rm hookwharf credentials > deploy/.env; echo "POSTGRES_PASSWORD=$(openssl rand -hex 16)" >> deploy/.env)
#   docker compose -f deploy/compose.yaml up -d
name: hookwharf

x-hookwharf: &hookwharf
  image: ${HOOKWHARF_IMAGE:-hookwharf:latest}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    HOOKWHARF_DATABASE_URL: postgres://hookwharf:${POSTGRES_PASSWORD:?see the top of compose.yaml}@postgres:5432/hookwharf?sslmode=disable
    HOOKWHARF_ENCRYPTION_KEYS: ${HOOKWHARF_ENCRYPTION_KEYS:?see the top of compose.yaml}
    HOOKWHARF_ADMIN_KEY: ${HOOKWHARF_ADMIN_KEY:?see the top of compose.yaml}
    HOOKWHARF_EGRESS_ALLOW: ${HOOKWHARF_EGRESS_ALLOW:-}
    HOOKWHARF_TEAM_EGRESS_ALLOW: ${HOOKWHARF_TEAM_EGRESS_ALLOW:-}
    HOOKWHARF_METRICS: ":9464"
    HOOKWHARF_PUBLIC_URL: ${HOOKWHARF_PUBLIC_URL:-}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_wal_size=4GB]
    shm_size: 256mb
    environment:
      POSTGRES_USER: hookwharf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of compose.yaml}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, hookwharf]
      interval: 2s
      retries: 30

  migrate:
    <<: *hookwharf
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  hookwharf:
    <<: *hookwharf
    command: [serve, all]
    restart: unless-stopped
    # Longer than HOOKWHARF_SHUTDOWN_TIMEOUT.
    stop_grace_period: 100s
    depends_on:
      migrate: {condition: service_completed_successfully}
    # Plain text: put a TLS proxy in front before opening these to a network.
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:9090:9090
      - 127.0.0.1:9464:9464

volumes:
  postgres:
