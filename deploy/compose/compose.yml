# Two sites and a forwarder. The sites share no network, so every order and confirmation passes through the hub.

x-node: &node
  image: ${DUOLOGUE_IMAGE:-duologue}
  entrypoint: /sample/start-node
  environment:
    DUOLOGUE_CERTS: /secrets
    DUOLOGUE_SA_PASSWORD_FILE: /secrets/sa-password
    # The console is published on loopback only.
    DUOLOGUE_HTTP_TLS: "false"
  depends_on:
    secrets:
      condition: service_completed_successfully
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Or the name of a stopped node would be looked up outside the cluster, and might be found.
  dns: 127.0.0.1

services:
  secrets:
    image: ${DUOLOGUE_IMAGE:-duologue}
    entrypoint: [/sample/make-secrets, shop, hub, depot]
    # New volumes belong to root.
    user: root
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - .:/sample:ro
      - authority:/var/lib/duologue
      - shop-secrets:/secrets/shop
      - hub-secrets:/secrets/hub
      - depot-secrets:/secrets/depot

  shop:
    <<: *node
    command: /sample/shop.sql
    networks: [shop-side]
    ports:
      - 127.0.0.1:${SHOP_SQL_PORT:-14330}:1433
      - 127.0.0.1:${SHOP_HTTP_PORT:-14332}:4080
    volumes:
      - .:/sample:ro
      - shop-secrets:/secrets:ro
      - shop-data:/var/lib/duologue

  hub:
    <<: *node
    command: /sample/hub.sql
    networks: [shop-side, depot-side]
    ports:
      - 127.0.0.1:${HUB_SQL_PORT:-14350}:1433
      - 127.0.0.1:${HUB_HTTP_PORT:-14352}:4080
    volumes:
      - .:/sample:ro
      - hub-secrets:/secrets:ro
      - hub-data:/var/lib/duologue

  depot:
    <<: *node
    command: /sample/depot.sql
    networks: [depot-side]
    ports:
      - 127.0.0.1:${DEPOT_SQL_PORT:-14340}:1433
      - 127.0.0.1:${DEPOT_HTTP_PORT:-14342}:4080
    volumes:
      - .:/sample:ro
      - depot-secrets:/secrets:ro
      - depot-data:/var/lib/duologue

networks:
  shop-side:
  depot-side:

volumes:
  authority:
  shop-secrets:
  shop-data:
  hub-secrets:
  hub-data:
  depot-secrets:
  depot-data:
