apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "curfew.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- toYaml (.Values.settings | default dict) | nindent 4 }}
