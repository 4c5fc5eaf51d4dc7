# A replica set of three. Applications on its network connect to the name `duologue`, which leads to every member.

x-member: &member
  image: ${DUOLOGUE_IMAGE:-duologue}
  environment:
    DUOLOGUE_MEMBERS: a,b,c
    DUOLOGUE_CERTS: /secrets
    DUOLOGUE_SA_PASSWORD_FILE: /secrets/sa-password
    # The console is published on loopback only.
    DUOLOGUE_HTTP_TLS: "false"
  networks:
    default:
      aliases: [duologue]
  depends_on:
    secrets:
      condition: service_completed_successfully
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Or the name of a stopped member would be looked up outside the set, and might be found.
  dns: 127.0.0.1

services:
  secrets:
    image: ${DUOLOGUE_IMAGE:-duologue}
    entrypoint: [/sample/make-secrets, --one-password, a, b, c]
    # New volumes belong to root.
    user: root
    network_mode: none
    healthcheck:
      disable: true
    volumes:
      - ../compose:/sample:ro
      - authority:/var/lib/duologue
      - a-secrets:/secrets/a
      - b-secrets:/secrets/b
      - c-secrets:/secrets/c

  a:
    <<: *member
    ports:
      - 127.0.0.1:${A_HTTP_PORT:-14361}:4080
    volumes:
      - a-secrets:/secrets:ro
      - a-data:/var/lib/duologue

  b:
    <<: *member
    ports:
      - 127.0.0.1:${B_HTTP_PORT:-14362}:4080
    volumes:
      - b-secrets:/secrets:ro
      - b-data:/var/lib/duologue

  c:
    <<: *member
    ports:
      - 127.0.0.1:${C_HTTP_PORT:-14363}:4080
    volumes:
      - c-secrets:/secrets:ro
      - c-data:/var/lib/duologue

volumes:
  authority:
  a-secrets:
  a-data:
  b-secrets:
  b-data:
  c-secrets:
  c-data:
