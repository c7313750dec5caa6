# Targets: cpu (the default) and gpu serve, and hold no torch; trainer makes bundles.
# Any Debian base with Python 3.11 will do: CUDA and cuDNN arrive as wheels.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS source
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /source
COPY . .

FROM source AS cpu-packages
RUN --mount=type=cache,target=/root/.cache/pip pip install -c constraints.txt ".[cpu]"

FROM source AS gpu-packages
RUN --mount=type=cache,target=/root/.cache/pip pip install \
    -c constraints.txt -c constraints-gpu.txt ".[gpu]"

FROM source AS trainer-packages
# The default build of torch brings CUDA. An index that has its CPU build saves gigabytes.
ARG PIP_EXTRA_INDEX_URL=""
RUN --mount=type=cache,target=/root/.cache/pip pip install -c constraints.txt ".[cpu,train,backbone]"

FROM ${BASE} AS runtime
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --create-home vaeserve \
    && install -d -o vaeserve -g vaeserve /models
ENV PATH=/opt/venv/bin:$PATH \
    ORT_DISABLE_TELEMETRY=1 \
    PYTHONUNBUFFERED=1
# Kubernetes can only tell that a user is not root from a number.
USER 10001:10001
WORKDIR /models
ENTRYPOINT ["vaeserve"]

FROM runtime AS trainer
COPY --from=trainer-packages /opt/venv /opt/venv
CMD ["--help"]

FROM runtime AS server
# A bundle is replaced by a rename, so it is a folder inside the volume and not the mount point.
ENV VAESERVE_MODEL=/models/model \
    VAESERVE_HOST=0.0.0.0 \
    VAESERVE_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['VAESERVE_PORT'])); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
CMD ["serve"]

FROM server AS gpu
COPY --from=gpu-packages /opt/venv /opt/venv
# Without a working GPU this image refuses to start, where `auto` would serve on the CPU.
ENV VAESERVE_DEVICE=cuda \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM server AS cpu
COPY --from=cpu-packages /opt/venv /opt/venv
