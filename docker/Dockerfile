# memq with the real game. docs/minecraft-setup.md has the commands.
# The image contains Mojang's code: do not publish it.

# Debian removes superseded packages, so pinned versions would soon fail.
# hadolint global ignore=DL3008,DL3013

# cpu or gpu: which build of PyTorch
ARG DEVICE=cpu

FROM eclipse-temurin:8-jdk AS jdk

# Python and memq are in /usr/local, which is on the PATH of the login shells that `ray up` opens.
FROM python:3.14-slim-bookworm AS base
ENV JAVA_HOME=/opt/java/openjdk PIP_ROOT_USER_ACTION=ignore
COPY --from=jdk $JAVA_HOME $JAVA_HOME


# Copy only the modules that setup needs, so that other changes to memq keep this slow layer cached.
FROM base AS build-game
RUN pip install --no-cache-dir platformdirs pooch psutil
WORKDIR /src
COPY docker/build_game.py ./
COPY memq/errors.py memq/
COPY memq/utils/downloads.py memq/utils/
COPY memq/minecraft/install memq/minecraft/install/
ARG FORGE_GRADLE_OWNER
# The cache lets a build resume after a failed download.
RUN --mount=type=cache,id=memq-game,target=/cache,sharing=locked \
    MEMQ_MINECRAFT=/cache/game python -u build_game.py /game

# `--build-context game=DIRECTORY` replaces this stage with a game that is already set up.
FROM scratch AS game
COPY --from=build-game /game /


FROM base AS system
# The game renders with Mesa on Xvfb. LWJGL runs xrandr, and links to the X libraries.
# `ray up` needs ssh, rsync and ps.
RUN apt-get update && apt-get install --yes --no-install-recommends \
        libgl1 libgl1-mesa-dri xvfb \
        fontconfig libxcursor1 libxi6 libxrandr2 libxtst6 libxxf86vm1 x11-xserver-utils \
        openssh-client procps rsync \
    && rm -rf /var/lib/apt/lists/*
COPY --from=game / /opt/minecraft
ENV MEMQ_MINECRAFT=/opt/minecraft
WORKDIR /src
COPY constraints.txt ./

FROM system AS torch-cpu
RUN pip install --no-cache-dir --constraint constraints.txt \
    --index-url https://download.pytorch.org/whl/cpu torch

FROM system AS torch-gpu
# Triton compiles a C extension when it first runs a kernel.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir --constraint constraints.txt torch


# hadolint ignore=DL3006
FROM torch-$DEVICE
WORKDIR /src
# Install the dependencies first, so that a change to memq does not download them again.
COPY pyproject.toml ./
RUN python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
print(*project['dependencies'], *project['optional-dependencies']['cluster'], sep='\n')" \
    > requirements.txt \
    && pip install --no-cache-dir --constraint constraints.txt --requirement requirements.txt
COPY README.md ./
COPY memq memq
# `ray up` mounts its token in .ray, which Docker would otherwise create as root.
RUN pip install --no-cache-dir --no-deps . \
    && install --directory --mode 1777 /tmp/.X11-unix \
    && useradd --create-home --uid 1000 --shell /bin/bash memq \
    && install --directory --mode 700 --owner memq /home/memq/.ray

USER 1000
ENV HOME=/home/memq
WORKDIR /home/memq
# A new volume inherits the owner of its mount point.
RUN mkdir -p runs .local/share/memq .cache
# No ENTRYPOINT: `ray up` starts the image with bash.
CMD ["memq", "--help"]
