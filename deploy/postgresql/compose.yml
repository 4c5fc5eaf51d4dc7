# A shop and a depot, each a database of PostgreSQL with a bridge of its own, and the node between them.

x-once: &once
  image: ${DUOLOGUE_IMAGE:-duologue}
  # New volumes belong to root.
  user: root
  network_mode: none
  healthcheck:
    disable: true

x-confined: &confined
  image: ${DUOLOGUE_IMAGE:-duologue}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Or the name of the node, while it is stopped, would be looked up outside the sample, and might be found.
  dns: 127.0.0.1

x-bridge: &bridge
  <<: *confined
  entrypoint: /bridged/start-bridge
  depends_on:
    node:
      condition: service_started
    postgres:
      condition: service_healthy
  # The image's check is for a node.
  healthcheck:
    disable: true
  volumes:
    - .:/bridged:ro
    - node-secrets:/secrets:ro
    - socket:/var/run/postgresql:ro

services:
  secrets:
    <<: *once
    entrypoint: [/sample/make-secrets, node]
    volumes:
      - ../compose:/sample:ro
      - authority:/var/lib/duologue
      - node-secrets:/secrets/node

  schema:
    <<: *once
    entrypoint: [sh, -c, duologue bridge --print-schema >/schema/duologue.sql]
    volumes:
      - schema:/schema

  node:
    <<: *confined
    entrypoint: [/sample/start-node, /bridged/node.sql]
    environment:
      DUOLOGUE_CERTS: /secrets
      DUOLOGUE_SA_PASSWORD_FILE: /secrets/sa-password
      # The console is published on loopback only.
      DUOLOGUE_HTTP_TLS: "false"
    depends_on:
      secrets:
        condition: service_completed_successfully
    ports:
      - 127.0.0.1:${NODE_SQL_PORT:-14370}:1433
      - 127.0.0.1:${NODE_HTTP_PORT:-14372}:4080
    volumes:
      - ../compose:/sample:ro
      - .:/bridged:ro
      - node-secrets:/secrets:ro
      - node-data:/var/lib/duologue

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17}
    # It asks for no password, so it has no network. Only those that mount its socket can reach it.
    network_mode: none
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    depends_on:
      schema:
        condition: service_completed_successfully
    restart: unless-stopped
    healthcheck:
      # While its first start runs the script, it listens only on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      start_period: 60s
    volumes:
      - ./postgres.sql:/docker-entrypoint-initdb.d/postgres.sql:ro
      - schema:/schema:ro
      - socket:/var/run/postgresql
      - postgres-data:/var/lib/postgresql/data

  shop-bridge:
    <<: *bridge
    command: [shop, --service, Shop, --on-message, note_reply]
    ports:
      - 127.0.0.1:${SHOP_METRICS_PORT:-14373}:4090

  depot-bridge:
    <<: *bridge
    command: [depot, --service, Depot, --on-message, ship]
    ports:
      - 127.0.0.1:${DEPOT_METRICS_PORT:-14374}:4090

volumes:
  authority:
  node-secrets:
  node-data:
  schema:
  socket:
  postgres-data:
