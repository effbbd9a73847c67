{{- if .Values.admissionPolicy.enabled }}
{{ include "curfew.policy" (dict "root" . "name" "namespaces") }}
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: ['*']
        operations: [CREATE, UPDATE, DELETE]
        resources: [namespaces, namespaces/finalize, namespaces/status]
  variables:
    {{- /* The namespace as it was before the request decides, so curfew cannot label one first. */}}
    {{- include "curfew.namespaceVariables" (dict "root" . "namespace" "request.operation == 'CREATE' ? object : oldObject") | nindent 4 }}
    - name: finalizing
      expression: request.?subResource.orValue('') != ''
  validations:
    - expression: >-
        variables.finalizing || variables.managed || (request.operation == 'DELETE' && variables.finalizable)
      reason: Forbidden
      messageExpression: >-
        'curfew may not touch namespace ' + variables.name + (variables.protected ? ': it is protected' :
        ': it has not opted in. Label it curfew/ephemeral=true, or add it to the chart value settings.allow')
    - expression: '!variables.finalizing || variables.finalizable'
      reason: Forbidden
      messageExpression: >-
        'curfew may not finalize namespace ' + variables.name + (!variables.terminating ? ': it is not being deleted' :
        ': it is protected or has not opted in. Name it in the chart value settings.finalize.namespaces')
    - expression: >-
        request.operation != 'UPDATE' ||
        (oldObject.metadata.?finalizers.orValue([]).all(f, f in object.metadata.?finalizers.orValue([])) &&
        oldObject.?spec.?finalizers.orValue([]).all(f, f == 'kubernetes' || f in object.?spec.?finalizers.orValue([])))
      reason: Forbidden
      message: curfew may remove no finalizer other than kubernetes
{{- end }}
