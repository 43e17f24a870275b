# From the top of the repository: docker build -f cmd/bothy/packaging/Dockerfile -t bothy .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X example.com/bothy/server.version=$VERSION" -o /bothy ./cmd/bothy

# The release of Debian decides the major version of the embedded PostgreSQL, so it is named.
FROM debian:trixie-slim
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/bothy.conf \
    && apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl postgresql tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/bothy --shell /usr/sbin/nologin bothy \
    && install -d -m 700 -o bothy -g bothy /var/lib/bothy
COPY --from=build /bothy /usr/local/bin/bothy

ENV BOTHY_DATA_DIR=/var/lib/bothy
ENV BOTHY_SERVER_LISTEN_ADDR=0.0.0.0:8080
ENV BOTHY_SERVER_GRPC_LISTEN_ADDR=0.0.0.0:8090
ENV BOTHY_SERVER_PUBLIC_URL=http://localhost:8080

USER 10001:10001
VOLUME /var/lib/bothy
EXPOSE 8080 8090
HEALTHCHECK --start-period=1m CMD ["curl", "-fsS", "http://127.0.0.1:8081/readyz"]
# tini reaps what a killed PostgreSQL leaves behind.
ENTRYPOINT ["tini", "--", "bothy"]
CMD ["serve"]
