name: benchgrid

x-airflow: &airflow
  build: {context: .., dockerfile: docker/Dockerfile, target: airflow}
  init: true
  environment:
    # Inside the container. Only the published port below is reachable, and only from this machine.
    LISTEN: 0.0.0.0
    DATABASE: postgres:5432
    SSH_HOST: slurm
    SSH_USER: bench
    CLUSTER_WORKDIR: /home/bench/benchgrid
    CLUSTER_PYTHON: /usr/local/bin/python
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  secrets: [database_password, admin_password, api_key, jwt_key, fernet_key, user_key, host_key.pub]
  volumes:
    - state:/state
    - ./studies:/state/benchgrid/studies:ro

x-airflow-service: &airflow-service
  <<: *airflow
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD_FILE: /run/secrets/database_password
    secrets: [database_password]
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=airflow]
      interval: 5s
      retries: 20

  slurm:
    build: {context: .., dockerfile: docker/Dockerfile, target: slurm}
    hostname: slurm
    init: true
    restart: unless-stopped
    environment: {LISTEN: 0.0.0.0, SSH_USER: bench}
    secrets: [host_key, user_key.pub]
    volumes: [slurm:/var/lib/slurm-node, work:/home/bench]

  init:
    <<: *airflow
    command: [init]
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow-service
    command: [api-server]
    ports: ["127.0.0.1:8080:8080"]

  scheduler:
    <<: *airflow-service
    command: [scheduler, --skip-serve-logs]

  dag-processor:
    <<: *airflow-service
    command: [dag-processor]

volumes:
  database:
  slurm:
  state:
  work:

secrets:
  admin_password: {file: secrets/admin_password}
  api_key: {file: secrets/api_key}
  database_password: {file: secrets/database_password}
  fernet_key: {file: secrets/fernet_key}
  host_key: {file: secrets/host_key}
  host_key.pub: {file: secrets/host_key.pub}
  jwt_key: {file: secrets/jwt_key}
  user_key: {file: secrets/user_key}
  user_key.pub: {file: secrets/user_key.pub}
