# From a checkout:      docker build -t duologue -f deploy/Dockerfile .
# From a ready binary:  docker build -t duologue -f deploy/Dockerfile --target prebuilt FOLDER_WITH_THE_BINARY
ARG BASE_IMAGE=debian:bookworm-slim
ARG RUST_IMAGE=rust:1.95-bookworm

FROM ${BASE_IMAGE} AS runtime
RUN groupadd --gid 10001 duologue \
    && useradd --uid 10001 --gid duologue --home-dir /var/lib/duologue --shell /usr/sbin/nologin duologue \
    && install -d -o duologue -g duologue -m 700 /var/lib/duologue
ENV DUOLOGUE_DATA=/var/lib/duologue/data \
    DUOLOGUE_SQL=0.0.0.0:1433 \
    DUOLOGUE_QUIC=0.0.0.0:4022 \
    DUOLOGUE_HTTP=0.0.0.0:4080
# A number lets an orchestrator see that it is not root.
USER 10001:10001
WORKDIR /var/lib/duologue
VOLUME /var/lib/duologue
EXPOSE 1433 4022/udp 4023/udp 4080
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s CMD ["duologue", "ping"]
ENTRYPOINT ["duologue"]
CMD ["serve"]

# Docker's classic builder runs every stage up to its target, so this one precedes the compiler's. It must then pass in a
# checkout too, which has no binary: the patterns need only one match between them.
FROM runtime AS prebuilt
COPY duologu[e] Cargo.tom[l] /usr/local/bin/

FROM ${RUST_IMAGE} AS compiler
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package duologue && strip target/release/duologue

FROM runtime AS compiled
COPY --from=compiler /source/target/release/duologue /usr/local/bin/
