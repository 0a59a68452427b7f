{{- $namespace := include "berth.jobNamespace" . }}
{{- $level := "baseline" }}
{{- range .Values.pools }}
{{- $workflow := .workflow | default dict }}
{{- $mode := .mode | default "plain" }}
{{- $onNode := and (eq $mode "kubernetes") (eq (dig "workspace" "type" "" .) "node") }}
{{- if or (eq $mode "dind") $onNode $workflow.allowPrivileged $workflow.allowCapabilities $workflow.allowHostPaths }}
{{- $level = "privileged" }}
{{- end }}
{{- end }}
{{- if .Values.jobs.createNamespace }}
apiVersion: v1
kind: Namespace
{{ include "berth.metadata" (list . $namespace "") }}
    pod-security.kubernetes.io/enforce: {{ .Values.jobs.podSecurity | default $level }}
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
{{ include "berth.metadata" (list . (printf "%s-job" .Release.Name) $namespace) }}
automountServiceAccountToken: false
---
{{- /* A budget over pods without a scalable owner must be an integer. This one allows no eviction of a busy pod. */}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "berth.metadata" (list . (printf "%s-busy" .Release.Name) $namespace) }}
spec:
  minAvailable: 1000000
  selector:
    matchLabels:
      berth.dev/busy: "true"
