{{- define "curfew.monitoringHeader" -}}
apiVersion: monitoring.coreos.com/v1
metadata:
  {{- include "curfew.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
kind: PodMonitor
{{ include "curfew.monitoringHeader" . }}
spec:
  selector:
    matchLabels:
      {{- include "curfew.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - { port: http, path: /metrics }
{{- end }}

{{- if .Values.monitoring.prometheusRule }}
---
kind: PrometheusRule
{{ include "curfew.monitoringHeader" . }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
