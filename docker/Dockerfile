FROM python:3.11-slim-bookworm AS base
# sshd refuses a locked account; `*` is no password, but not a lock.
RUN useradd --create-home --shell /bin/bash --password '*' bench
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /source/

FROM base AS slurm
RUN apt-get update \
    && apt-get install -y --no-install-recommends slurmctld slurmd slurm-client munge openssh-server \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* /etc/munge/munge.key
RUN pip install --no-cache-dir -c /source/requirements.txt \
    filelock numba numpy pyarrow pydantic pyyaml scikit-learn scikit-optimize scipy threadpoolctl \
    cloudpickle pandas catboost lightgbm xgboost-cpu
COPY docker/slurm.sh /
ENTRYPOINT ["/slurm.sh"]

FROM base AS airflow
COPY pyproject.toml README.md /source/
COPY bench /source/bench
COPY dags /source/dags
COPY plugins /source/plugins
RUN pip install --no-cache-dir -c /source/requirements.txt "/source[boosting,celery,postgres]" \
    && install -d -o bench /state /state/benchgrid
COPY docker/airflow.sh /
USER bench
ENV AIRFLOW_HOME=/state/airflow BENCHGRID_HOME=/state/benchgrid
ENTRYPOINT ["/airflow.sh"]
