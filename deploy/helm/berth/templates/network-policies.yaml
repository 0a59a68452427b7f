{{- if .Values.networkPolicy }}
{{- $jobs := include "berth.jobNamespace" . }}
{{- range list "coordinator" "agent" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "berth.metadata" (list $ (printf "%s-%s" $.Release.Name .) $.Release.Namespace) }}
spec:
  podSelector:
    matchLabels:
      {{- include "berth.selector" (list $ .) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8443 }]
      from:
        {{- if eq . "coordinator" }}
        - podSelector:
            matchLabels:
              {{- include "berth.selector" (list $ "agent") | nindent 14 }}
        {{- else }}
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: {{ $jobs | quote }} }
          podSelector:
            matchLabels: { berth.dev/role: runner }
        {{- end }}
    - ports: [{ port: 8080 }]
      from:
        - namespaceSelector:
            matchExpressions:
              - { key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ $jobs | quote }}] }
---
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "berth.metadata" (list . (printf "%s-jobs" .Release.Name) $jobs) }}
spec:
  podSelector:
    matchExpressions:
      - { key: berth.dev/role, operator: Exists }
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "berth.metadata" (list . (printf "%s-services" .Release.Name) $jobs) }}
spec:
  podSelector:
    matchLabels: { berth.dev/role: workflow }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: berth.dev/role, operator: In, values: [runner, step] }
{{- end }}
