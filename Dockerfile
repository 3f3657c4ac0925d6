FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked && cp target/release/wavegauge /usr/local/bin/

FROM debian:bookworm-slim
# curl is for health checks. There is no Postgres here: the image needs a DATABASE_URL.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin wavegauge
COPY --from=build /usr/local/bin/wavegauge /usr/local/bin/
USER 10001
ENV WAVEGAUGE_LOG_FORMAT=json
EXPOSE 8080
ENTRYPOINT ["wavegauge"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
