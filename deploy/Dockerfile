# Build from the top of the repository: docker build -f deploy/Dockerfile -t localhost/keel:VERSION .
# BASE is a Debian-based image with Python 3.11 to 3.13 as python3.
ARG BASE=python:3.13-slim

# A stage of its own, so that no other edit of pyproject.toml installs the dependencies again.
FROM ${BASE} AS requirements
COPY pyproject.toml /
RUN python3 -c 'import tomllib; project = tomllib.load(open("/pyproject.toml", "rb"))["project"]; \
print(*project["dependencies"], *project["optional-dependencies"]["collections"], sep="\n")' >/all.txt \
    && grep -v '^ansible[<>=~]' /all.txt >/requirements.txt

FROM ${BASE} AS runtime
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
    && useradd --uid 65532 --user-group --no-create-home --home-dir /tmp --no-log-init keel \
    && python3 -m venv /opt/keel
ENV PATH=/opt/keel/bin:$PATH
COPY --from=requirements /requirements.txt /opt/keel/share/
COPY constraints.txt /opt/keel/share/
# Slim images ship the standard library without bytecode. On a read-only root, each Ansible start would compile it anew.
RUN cd /opt/keel/share \
    && pip install --no-cache-dir --only-binary :all: --constraint constraints.txt --requirement requirements.txt \
    && python -m compileall -q -j 0 -x '/(site-packages|tests?)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
# The package ansible has some ninety collections, so its wheel is gone before the layer ends.
COPY deploy/pick_collections.py /opt/keel/share/
RUN cd /opt/keel/share \
    && pip download --no-cache-dir --no-deps --only-binary :all: --constraint constraints.txt --dest wheel ansible \
    && python pick_collections.py wheel/*.whl "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
        ansible.posix ansible.utils community.crypto community.general \
    && rm -r wheel

FROM runtime AS builder
RUN pip install --no-cache-dir --constraint /opt/keel/share/constraints.txt hatchling

FROM builder AS package
COPY . /src
RUN pip install --no-cache-dir --no-deps --no-build-isolation --root /staging /src

FROM runtime
COPY --from=package /staging/opt/keel /opt/keel
# With hostPID the init is not PID 1, and adopts orphans only as a subreaper (-s).
ENTRYPOINT ["tini", "-s", "--", "keel"]
