# docker compose -f cmd/bothy/packaging/compose.yaml up -d
name: bothy

services:
  bothy:
    build:
      context: ../../..
      dockerfile: cmd/bothy/packaging/Dockerfile
    environment:
      BOTHY_SERVER_PUBLIC_URL: ${BOTHY_SERVER_PUBLIC_URL:-http://localhost:8080}
    # Plain HTTP and gRPC, so for this machine alone. Put a proxy with TLS in front.
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:8090:8090
    volumes:
      - data:/var/lib/bothy
    restart: unless-stopped
    stop_grace_period: 90s
    shm_size: 256m
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
