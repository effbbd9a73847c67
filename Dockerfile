# Debian and not Alpine: Temporal's native core has no musl build.
ARG NODE_VERSION=24

FROM node:${NODE_VERSION}-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY deploy/chart/cluster-resources.yaml deploy/chart/
COPY model model
COPY workflows workflows
COPY activities activities
COPY client client
COPY worker worker
COPY concurrency concurrency
COPY kube kube
COPY cli cli
COPY sandbox sandbox
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:${NODE_VERSION}-bookworm-slim
# The slim image has no CA certificates, and Temporal's native core does not use Node's.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
WORKDIR /app
COPY LICENSE package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
# Any user must be able to read every file, and these two come with the modes of the checkout.
RUN chmod a+r LICENSE package.json && mkdir bin && ln -s ../dist/cli/main.js bin/curfew
ENV NODE_ENV=production
ENV PATH=/app/bin:$PATH
# A number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 8080
ENTRYPOINT ["curfew"]
CMD ["worker", "--listen", ":8080"]
