apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "curfew.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* While Temporal is down no worker is ready, and that must not block a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "curfew.selector" . | nindent 6 }}
