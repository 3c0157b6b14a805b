# One image per service. From the root of the repository:
#   docker build -f deploy/Dockerfile --target port-allocator -t fleetport/port-allocator:0.1.0 .
ARG NODE_IMAGE=node:24-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY . .
RUN npm run build && node scripts/stage.js /staged/slim && node scripts/stage.js /staged/full --with-cloud-sdks

FROM ${NODE_IMAGE} AS runtime
RUN ln -s /app/bin/fleetport.js /usr/local/bin/fleetport && install -d -o 1000 -g 1000 /var/lib/fleetport
WORKDIR /app
ENV NODE_ENV=production FLEETPORT_DATA_DIR=/var/lib/fleetport

FROM runtime AS federation-join
COPY --from=build /staged/slim /app
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "federation-join"]

FROM runtime AS port-allocator
COPY --from=build /staged/full /app
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "port-allocator"]

FROM runtime AS policy-detector
COPY --from=build /staged/slim /app
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "policy-detector"]

FROM runtime AS metrics-gateway
COPY --from=build /staged/slim /app
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "metrics-gateway"]

FROM runtime AS router
RUN apt-get update && apt-get install -y --no-install-recommends haproxy nftables conntrack \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /staged/slim /app
# glibc would otherwise keep the large buffers of past reloads.
ENV MALLOC_MMAP_THRESHOLD_=131072
USER 1000:1000
ENTRYPOINT ["fleetport", "serve", "router"]
