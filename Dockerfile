ARG BASE_IMAGE=docker.io/library/node:24-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev --ignore-scripts && node scripts/slim.mjs

FROM ${BASE_IMAGE}
WORKDIR /app
ENV NODE_ENV=production
COPY --from=build /app/package.json ./
COPY recipes.yaml ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
USER 65532:65532
# Node 24 would grow its young heap to 192 MiB during the first list of a large cluster.
# A small old heap would be collected every few megabytes of the pages that checks read.
ENTRYPOINT ["node", "--max-semi-space-size=4", "--initial-old-space-size=80", "/app/dist/cli/main.js"]
CMD ["serve"]
