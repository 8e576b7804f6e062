# The stack with the CeleryExecutor: docker compose -f compose.yaml -f compose.celery.yaml up --build

x-celery: &celery
  environment: {BROKER: "redis:6379"}
  secrets: [broker_password]
  depends_on:
    redis: {condition: service_started}

services:
  redis:
    image: redis:7
    restart: unless-stopped
    # The password comes on standard input, which keeps it from the list of processes.
    command: [sh, -c, 'echo "requirepass $$(cat /run/secrets/broker_password)" | redis-server - --save ""']
    user: redis
    init: true
    secrets: [broker_password]

  api-server: *celery
  scheduler: *celery

  worker:
    <<: *celery
    extends: {file: compose.yaml, service: scheduler}
    # Tasks' logs are on the volume that the API server has too.
    command: [celery, worker, --skip-serve-logs, --pid, /tmp/worker.pid]
    # A restarted container would find its pid file, and take it for a running worker's.
    tmpfs: [/tmp]
    deploy: {replicas: 2}

secrets:
  broker_password: {file: secrets/broker_password}
