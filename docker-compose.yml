# Temporal on PostgreSQL, its Web UI, a Slipway worker and the console. See docs/service.md.
# Temporal asks for no login here, and whoever can start a run is root on the hosts, so every port stays on loopback.
name: slipway

x-password: &password ${POSTGRES_PASSWORD:-temporal}
x-tools: &tools temporalio/admin-tools:1.31.2
x-checks: &checks
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 60s

services:
  postgres:
    image: postgres:16.13-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [database]
    healthcheck:
      <<: *checks
      # By TCP, because the server that first fills the volume answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]

  # Creates Temporal's databases, or migrates them after its version has changed. Each command is safe to repeat.
  schema:
    image: *tools
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: 5432
      SQL_USER: temporal
      SQL_PASSWORD: *password
    networks: [database]
    command:
      - sh
      - -ec
      - |
        for SQL_DATABASE in temporal temporal_visibility; do
          export SQL_DATABASE
          temporal-sql-tool create-database
          temporal-sql-tool setup-schema --version 0.0
          temporal-sql-tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$${SQL_DATABASE#temporal_}/versioned"
        done

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
      LOG_LEVEL: warn
    configs:
      - { source: tuning, target: /etc/temporal/tuning.yaml }
    networks: [default, database]
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, '7233']

  namespace:
    image: *tools
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - sh
      - -c
      # The port opens a little before the server can answer.
      - |
        for _ in $$(seq 30); do
          temporal operator namespace describe --namespace default >/dev/null && exit
          temporal operator namespace create --namespace default --retention 90d || sleep 2
        done
        exit 1

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # It is served over plain HTTP.
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8080/']

  worker: &slipway
    build:
      context: .
      args:
        SLIPWAY_UID: ${SLIPWAY_UID:-1000}
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command: [worker, --json, --metrics, '0.0.0.0:9464', --allow-file, '${SLIPWAY_DIR:-/srv/slipway}']
    volumes:
      # At the same path on both sides, since commands and the worker read the same references.
      - type: bind
        source: ${SLIPWAY_DIR:-/srv/slipway}
        target: ${SLIPWAY_DIR:-/srv/slipway}
        bind: { create_host_path: false }
      # known_hosts, and the programs that it has downloaded.
      - worker:/home/node
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    # Longer than the worker takes to drain.
    stop_grace_period: 30s
    ports:
      - 127.0.0.1:9464:9464
    healthcheck:
      <<: *checks
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/metrics').then(({ ok }) => process.exit(ok ? 0 : 1))"]

  # It prints its address, which has its secret: docker compose logs console
  console:
    <<: *slipway
    working_dir: ${SLIPWAY_DIR:-/srv/slipway}
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      SLIPWAY_OIDC_CLIENT_SECRET: ${SLIPWAY_OIDC_CLIENT_SECRET:-}
    command: [console, cluster.yaml, --by, console, --listen, 0.0.0.0, --url, 'http://127.0.0.1:8734']
    ports:
      - 127.0.0.1:8734:8734
    healthcheck:
      <<: *checks
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8734/console.css').then(({ ok }) => process.exit(ok ? 0 : 1))"]

configs:
  # The server does not start without this file.
  tuning:
    content: |
      history.transferProcessorMaxPollRPS: [{ value: 1000 }]
      frontend.enableServerVersionCheck: [{ value: false }]

networks:
  database:
    internal: true

volumes:
  postgres:
  worker:
