# From the root of the repository: docker build --file worker-bin/deploy/Dockerfile --tag windlass .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --package windlass-worker \
    && cp target/release/windlass /usr/local/bin/windlass

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 /var/lib/windlass
COPY --from=build /usr/local/bin/windlass /usr/local/bin/windlass
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/windlass
ENV WINDLASS_LISTEN=0.0.0.0:9350
EXPOSE 9350
# With no shell in between, the worker itself gets SIGTERM.
ENTRYPOINT ["windlass"]
CMD ["work"]
