#!/bin/sh
# Creates the Temporal namespace unless it exists. The server opens its port before it can answer, hence the retries.
set -eu

namespace=${TEMPORAL_NAMESPACE:-default}
for _ in $(seq 30); do
  temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 && exit 0
  temporal operator namespace create --namespace "$namespace" --retention 168h && exit 0
  sleep 2
done
echo "error: could not create the Temporal namespace $namespace. Read: docker compose logs temporal" >&2
exit 1
