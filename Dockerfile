# Debian and not Alpine: Temporal's native core has no musl build.
ARG NODE_VERSION=20

FROM node:${NODE_VERSION}-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY model model
COPY workflows workflows
COPY activities activities
COPY client client
COPY worker worker
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:${NODE_VERSION}-bookworm-slim
# The slim image has no CA certificates, and Temporal's native core does not use Node's.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
WORKDIR /app
COPY LICENSE package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN mkdir bin && ln -s ../dist/worker/main.js bin/curfew
ENV NODE_ENV=production
ENV PATH=/app/bin:$PATH
# A number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["curfew"]
CMD ["worker", "--listen", "0.0.0.0:8080"]
