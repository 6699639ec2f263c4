# A standing worker. docs/service.md says how to run it.
FROM node:22.23.2-bookworm-slim AS base

FROM base AS build
WORKDIR /opt/slipway
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM base
# The Temporal SDK checks a server's certificate against the system's roots, which this image lacks.
# ssh is for the hosts that need a ProxyCommand, a certificate or a hardware key.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates openssh-client \
  && rm -rf /var/lib/apt/lists/*
# The owner of the keys that are mounted. usermod refuses 0, which root has.
ARG SLIPWAY_UID=1000
RUN usermod --uid "$SLIPWAY_UID" node
COPY --from=build /opt/slipway/package.json /opt/slipway/cluster.schema.json /opt/slipway/
COPY --from=build /opt/slipway/node_modules /opt/slipway/node_modules
COPY --from=build /opt/slipway/dist /opt/slipway/dist
RUN ln -s /opt/slipway/dist/cli/main.js /usr/local/bin/slipway
USER node
WORKDIR /home/node
ENTRYPOINT ["slipway"]
CMD ["worker"]
