{{- if and .Values.admissionPolicy.enabled .Values.admissionPolicy.contents }}
{{- $settings := .Values.settings | default dict }}
{{- $sweeps := ne (($settings.finalize | default dict).sweep | default "none") "none" }}
{{- $reapsInDefault := has "default" (splitList "," (join "," $settings.allow)) }}
{{ include "curfew.policy" (dict "root" . "name" "contents") }}
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: ['*']
        operations: [UPDATE]
        resources: [configmaps]
      - apiGroups: {{ ternary "['*']" "['']" .Values.rbac.deleteEverything }}
        apiVersions: ['*']
        operations: [DELETE]
        resources: {{ ternary "['*']" "[pods, configmaps]" .Values.rbac.deleteEverything }}
    excludeResourceRules:
      - apiGroups: ['']
        apiVersions: ['*']
        operations: [DELETE]
        resources: [namespaces]
  variables:
    {{- include "curfew.namespaceVariables" (dict "root" . "namespace" "namespaceObject") | nindent 4 }}
    - name: type
      expression: request.resource.group + '/' + request.resource.resource
    - name: collected
      expression: >-
        variables.type == '/configmaps' &&
        (oldObject.metadata.?labels[?'curfew/collect'].orValue('') == 'true' ||
        oldObject.metadata.?labels[?'k8s.namespacelabs.dev/kind'].orValue('') == 'runtime-config')
    - name: reaped
      expression: >-
        variables.type == '/pods' && (variables.managed
        {{- if $reapsInDefault }} || (variables.name == 'default' && !{{ include "curfew.nameMatches" $settings.protect }}){{ end }})
    - name: swept
      expression: {{ ternary "request.?namespace.orValue('') != '' && variables.finalizable" "false" $sweeps | quote }}
  validations:
    - expression: request.operation != 'DELETE' || variables.collected || variables.reaped || variables.swept
      reason: Forbidden
      message: >-
        curfew may delete only pods in a namespace that opted in, ConfigMaps that opted in,
        and with finalize.sweep what is left in a Terminating namespace
    - expression: >-
        request.operation != 'UPDATE' ||
        (variables.collected && object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData)
      reason: Forbidden
      message: curfew may mark only a ConfigMap that opted in, and may not change its data
{{- end }}
