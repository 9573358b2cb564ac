# From the repository's root: docker build --file deploy/Dockerfile --tag askroute:0.1.0 .

FROM rust:1.95-slim-bookworm AS build
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends g++ make pkg-config libcurl4-openssl-dev libssl-dev zlib1g-dev \
 && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /out
RUN /out/bin/askroute download --set encoder.cache=/out/bases

FROM debian:bookworm-slim
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates libcurl4 libssl3 zlib1g \
 && rm -rf /var/lib/apt/lists/* \
 && install --directory --owner 10001 --group 10001 /var/lib/askroute
# Apart from /var/lib/askroute, where a mounted volume would hide them.
COPY --from=build --chown=10001:10001 /out/bases /opt/askroute/bases
COPY --from=build /out/bin/askroute /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/askroute
ENV ASKROUTE__DAEMON__LISTEN=0.0.0.0:9464 \
    ASKROUTE__DAEMON__STATE_DIR=/var/lib/askroute/state \
    ASKROUTE__ENCODER__CACHE=/opt/askroute/bases \
    ASKROUTE__LOG__FORMAT=json
EXPOSE 9464
ENTRYPOINT ["askroute"]
CMD ["run"]
