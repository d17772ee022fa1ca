# The worker. Add your projects' toolchains in an image that starts from this one.
FROM node:24-trixie-slim AS build
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /tmp

FROM node:24-trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap ca-certificates git socat \
 && rm -rf /var/lib/apt/lists/*
ARG AGENTS="@anthropic-ai/claude-code @openai/codex"
COPY --from=build /tmp/loopforge-*.tgz /tmp/
RUN npm install -g /tmp/loopforge-*.tgz $AGENTS && rm /tmp/loopforge-*.tgz
ENV LOOPFORGE_HOME=/data/state
ENTRYPOINT ["loopforge", "worker"]
