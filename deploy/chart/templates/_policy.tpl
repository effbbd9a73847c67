{{/* A CEL test of the namespace's name against globs. The schema admits only [a-z0-9*?-], so nothing needs escaping. */}}
{{- define "curfew.nameMatches" -}}
{{- if . -}}
variables.name.matches('^({{ join "|" . | replace "?" "." | replace "*" ".*" }})$')
{{- else -}}
false
{{- end -}}
{{- end }}

{{/* What the settings say about a namespace, as CEL variables. Takes the chart's root and the CEL name of the namespace. */}}
{{- define "curfew.namespaceVariables" -}}
{{- $settings := .root.Values.settings | default dict -}}
{{- $finalize := $settings.finalize | default dict -}}
{{- $dialects := splitList "," (join "," $settings.dialects) -}}
{{- $builtIn := list "default" "kube-*" "openshift-*" .root.Release.Namespace -}}
- name: ns
  expression: {{ .namespace | quote }}
- name: name
  expression: variables.ns.metadata.name
- name: labels
  expression: variables.ns.metadata.?labels.orValue({})
- name: annotations
  expression: variables.ns.metadata.?annotations.orValue({})
- name: terminating
  expression: has(variables.ns.metadata.deletionTimestamp)
- name: protected
  expression: >-
    {{ include "curfew.nameMatches" $builtIn }} || {{ include "curfew.nameMatches" $settings.protect }}
{{- /* A label decides alone, either way: curfew's own before Namespace Labs'. */}}
- name: optedIn
  expression: >-
    'curfew/ephemeral' in variables.labels ? variables.labels['curfew/ephemeral'] == 'true' :
    'k8s.namespacelabs.dev/env-ephemeral' in variables.labels ? variables.labels['k8s.namespacelabs.dev/env-ephemeral'] == 'true' :
    {{- if has "janitor" $dialects }}
    'janitor/ttl' in variables.annotations || 'janitor/expires' in variables.annotations ||
    {{- end }}
    {{- if has "ttl-controller" $dialects }}
    'k8s-ttl-controller.twin.sh/ttl' in variables.annotations ||
    {{- end }}
    {{- if has "kyverno" $dialects }}
    'cleanup.kyverno.io/ttl' in variables.labels ||
    {{- end }}
    {{ include "curfew.nameMatches" $settings.allow }}
- name: managed
  expression: variables.optedIn && !variables.protected
- name: finalizable
  expression: >-
    variables.terminating &&
    (variables.managed || {{ include "curfew.nameMatches" $finalize.namespaces }}
    {{- if eq ($finalize.sweep | default "none") "all" }} || !variables.protected{{ end }})
{{- end }}

{{/* A policy's binding, and the start of the policy itself: it judges curfew's account and no other. */}}
{{- define "curfew.policy" -}}
{{- $name := printf "%s-%s" .root.Release.Name .name -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "curfew.labels" .root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "curfew.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: curfew-account
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ .root.Release.Name }}'
{{- end }}
