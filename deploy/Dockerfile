# From the project's folder: docker build -f deploy/Dockerfile -t exod:0.1.0 .
FROM python:3.15-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY exod exod
COPY protocol/exod_protocol protocol/exod_protocol
COPY sims/exod_sims sims/exod_sims
RUN python -m venv /opt/exod && /opt/exod/bin/pip install --no-cache-dir ".[gym,ns3]"

FROM python:3.15-slim
# A new volume takes its owner from the folder that it covers.
RUN groupadd --gid 10001 exod \
    && useradd --uid 10001 --gid exod --no-create-home --shell /usr/sbin/nologin exod \
    && install -d -o exod -g exod -m 0750 /var/lib/exod /keys/server /keys/client /keys/grafana
COPY --from=build /opt/exod /opt/exod
COPY deploy/container.toml deploy/first-run.sh /etc/exod/
# Every command then finds the state in /var/lib/exod, and kernels compile only at the first start.
ENV PATH=/opt/exod/bin:$PATH \
    XDG_STATE_HOME=/var/lib \
    NUMBA_CACHE_DIR=/var/lib/exod/cache \
    MPLCONFIGDIR=/tmp
USER 10001:10001
VOLUME /var/lib/exod
EXPOSE 5570 5571 9570
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9570/readyz')"]
ENTRYPOINT ["exod"]
CMD ["serve", "--config", "/etc/exod/container.toml"]
