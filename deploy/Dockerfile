# One image per program; docs/images.md explains them. From the root of the repository:
#   docker build -f deploy/Dockerfile --target port-allocator -t fleetport/port-allocator:0.1.0 .
# Every install comes before the sources are copied, so that an edit of the sources repeats none of them.
ARG NODE_IMAGE=node:24-bookworm-slim

FROM ${NODE_IMAGE} AS packages
WORKDIR /src
COPY package.json package-lock.json ./
COPY scripts/stage.js scripts/
RUN node scripts/stage.js dependencies /staged/slim \
  && node scripts/stage.js dependencies /staged/full --with-cloud-sdks \
  && npm ci --ignore-scripts --include=dev --omit=optional --prefer-offline --no-audit --no-fund \
  && npm cache clean --force

FROM packages AS build
COPY . .
RUN node node_modules/typescript/bin/tsc -p tsconfig.build.json --declaration false \
  && node scripts/stage.js program /staged/program

FROM ${NODE_IMAGE} AS runtime
RUN ln -s /app/bin/fleetport.js /usr/local/bin/fleetport && install -d -o 1000 -g 1000 /var/lib/fleetport
WORKDIR /app
# Probes and published ports do not reach a container's loopback. gRPC stays there, because it can change things.
ENV NODE_ENV=production FLEETPORT_DATA_DIR=/var/lib/fleetport FLEETPORT_HTTP_HOST=0.0.0.0
LABEL org.opencontainers.image.version=0.1.0 org.opencontainers.image.licenses=Apache-2.0

FROM runtime AS slim
COPY --from=packages /staged/slim /app
COPY --from=build /staged/program /app

FROM slim AS federation-join
LABEL org.opencontainers.image.title="Fleetport federation-join" \
  org.opencontainers.image.description="Joins a NeuVector cluster to a federation, and exports NeuVector's metrics"
EXPOSE 7411
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "federation-join"]

FROM runtime AS port-allocator
COPY --from=packages /staged/full /app
COPY --from=build /staged/program /app
LABEL org.opencontainers.image.title="Fleetport port-allocator" \
  org.opencontainers.image.description="Gives pods and programs their own ports on load balancers"
EXPOSE 7412
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "port-allocator"]

FROM slim AS policy-detector
LABEL org.opencontainers.image.title="Fleetport policy-detector" \
  org.opencontainers.image.description="Holds back and rolls out edits of Karmada's propagation policies"
EXPOSE 7413
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "policy-detector"]

FROM slim AS metrics-gateway
LABEL org.opencontainers.image.title="Fleetport metrics-gateway" \
  org.opencontainers.image.description="Merges many sources of metrics into one Prometheus scrape"
EXPOSE 7414
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "metrics-gateway"]

FROM runtime AS router
RUN apt-get update && apt-get install -y --no-install-recommends haproxy nftables conntrack \
  && rm -rf /var/lib/apt/lists/*
COPY --from=packages /staged/slim /app
COPY --from=build /staged/program /app
# glibc would otherwise keep the large buffers of past reloads.
ENV MALLOC_MMAP_THRESHOLD_=131072
LABEL org.opencontainers.image.title="Fleetport router" \
  org.opencontainers.image.description="Runs HAProxy for Routes, Ingresses and port pools"
EXPOSE 7415
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "router"]
