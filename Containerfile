# The service, and every other command but `train` and `batch`. See docs/deploying.md.
FROM docker.io/library/python:3.12-slim AS build
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
# The versions come from pyproject.toml.
# hadolint ignore=DL3013
RUN python -m venv /opt/headcount && /opt/headcount/bin/pip install --no-cache-dir "/source[serve]"

FROM docker.io/library/python:3.12-slim
COPY --from=build /opt/headcount /opt/headcount
RUN useradd --uid 10001 --create-home headcount \
    && install -d -o headcount -m 700 /var/lib/headcount /var/cache/headcount
ENV PATH=/opt/headcount/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/headcount \
    MPLCONFIGDIR=/var/cache/headcount
USER 10001
WORKDIR /var/lib/headcount
EXPOSE 8000
ENTRYPOINT ["headcount"]
CMD ["--help"]
