{{- $prefix := include "berth.clusterWide" . }}
{{- $name := printf "%s-agent" $prefix }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "berth.metadata" (list . $name "") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ include "berth.jobNamespace" . | quote }}
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [pods, pods/resize, secrets] }
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}-agent"
  variables:
    - name: node
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
    - name: isSecret
      expression: request.resource.resource == "secrets"
    - name: target
      expression: 'request.operation == "CREATE" ? object : oldObject'
    - name: terms
      expression: >-
        variables.target.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
  validations:
    - message: an agent may write only pods of its own node
      reason: Forbidden
      expression: >-
        variables.isSecret || variables.node != "" && (has(variables.target.spec.nodeName)
          ? variables.target.spec.nodeName == variables.node
          : size(variables.terms) > 0 && variables.terms.all(term, term.?matchFields.orValue([]).exists(field,
              field.key == "metadata.name" && field.operator == "In" && field.values == [variables.node])))
    - message: an agent's pods must use the priority class for jobs
      reason: Forbidden
      expression: >-
        variables.isSecret || request.operation != "CREATE" ||
        object.spec.?priorityClassName.orValue("") == "{{ $prefix }}-berth"
    - message: an agent may create only Secrets for a job's variables and registry logins
      reason: Forbidden
      expression: '!variables.isSecret || variables.target.type in ["Opaque", "kubernetes.io/dockerconfigjson"]'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "berth.metadata" (list . $name "") }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
