# Build from the repository root: docker build -f workers/Dockerfile .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY actorflow actorflow
COPY workers/actorflow_workers workers/actorflow_workers
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels .

FROM python:3.12-slim
# cluster,gpu adds CuPy and the CUDA libraries. The driver comes from the host.
ARG EXTRAS=cluster
COPY --from=build /wheels /wheels
RUN pip install --no-cache-dir "$(echo /wheels/*.whl)[${EXTRAS}]" \
    && useradd --uid 10001 --create-home actorflow \
    && install -d -o actorflow -g actorflow -m 700 /keys
COPY examples/cluster.py /home/actorflow/examples/cluster.py
USER 10001
WORKDIR /home/actorflow
ENV ACTORFLOW_KEY=/keys/cluster.pem
EXPOSE 7070
CMD ["actorflow", "worker", "--listen", "0.0.0.0:7070"]
