# Set POSTGRES_PASSWORD, in the environment or in .env, and make the first token before `up`.
# docs/operations.md has the steps.
name: wavegauge

x-wavegauge: &wavegauge
  build: .
  environment:
    DATABASE_URL: postgres://wavegauge@postgres/wavegauge
    # Kept out of the URL, so that it needs no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
  depends_on:
    postgres:
      condition: service_healthy
  healthcheck:
    test: ["CMD", "curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
    interval: 10s
    timeout: 8s
    start_period: 30s
  restart: unless-stopped
  # A job may run for 120 s, and SIGTERM lets it finish.
  stop_grace_period: 150s
  read_only: true
  cap_drop: [ALL]

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: wavegauge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    command: postgres -c max_connections=300
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: while the image sets up a new database, a temporary server answers on the socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "wavegauge"]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  api:
    <<: *wavegauge
    command: ["serve", "--listen", "0.0.0.0:8080", "--workers", "0"]
    ports:
      - "${WAVEGAUGE_PUBLISH:-127.0.0.1:8080}:8080"

  worker:
    <<: *wavegauge
    command: ["worker", "--listen", "0.0.0.0:8080"]

volumes:
  postgres:
