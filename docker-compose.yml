# docker compose run --rm client        two workers, and examples/cluster.py on them
# docker compose run --rm gpu-client    the same with a GPU worker as well
# docker compose --profile gpu down -v  stop everything, and delete the key
#
# No port is published: the workers can be reached only from these containers.
name: actorflow

x-common: &common
  build:
    context: .
    dockerfile: workers/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["keys:/keys:ro"]

x-worker: &worker
  <<: *common
  command: [actorflow, worker, --listen, "0.0.0.0:7070", --devices, "cpu:0"]
  restart: unless-stopped
  depends_on:
    keygen: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, actorflow, status, "127.0.0.1:7070"]
    interval: 5s
    timeout: 10s
    start_period: 30s

services:
  keygen:
    <<: *common
    command: [actorflow, keygen, --if-missing, /keys/cluster.pem]
    volumes: ["keys:/keys"]
    network_mode: none

  worker-0: *worker
  worker-1: *worker

  client:
    <<: *common
    command: [python, examples/cluster.py, "worker-0:7070", "worker-1:7070"]
    depends_on:
      worker-0: { condition: service_healthy }
      worker-1: { condition: service_healthy }

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      dockerfile: workers/Dockerfile
      args: { EXTRAS: "cluster,gpu" }
    command: [actorflow, worker, --listen, "0.0.0.0:7070", --devices, "gpu:0"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  gpu-client:
    <<: *common
    profiles: [gpu]
    command: [python, examples/cluster.py, "worker-0:7070", "worker-1:7070", "gpu-worker:7070"]
    depends_on:
      worker-0: { condition: service_healthy }
      worker-1: { condition: service_healthy }
      gpu-worker: { condition: service_healthy }

volumes:
  keys:
