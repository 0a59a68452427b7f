{{- $labels := .Values.monitoring.labels | default dict }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "berth.metadata" (list . (printf "%s-coordinator" .Release.Name) .Release.Namespace) }}
    {{- with $labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selector" (list . "coordinator") | nindent 6 }}
  podMetricsEndpoints:
    - { port: health, path: /metrics }
{{- end }}
{{- if .Values.monitoring.alerts }}
{{- $own := printf "namespace=%q, pod=~\"%s-coordinator-.+\"" .Release.Namespace .Release.Name }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "berth.metadata" (list . (printf "%s-alerts" .Release.Name) .Release.Namespace) }}
    {{- with $labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "$own" $own | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- /* Grafana needs a file name, an id and a title that no other release has. */}}
{{- $name := include "berth.clusterWide" . }}
{{- $dashboard := .Files.Get "files/dashboard.json" | fromJson }}
{{- $_ := set $dashboard "uid" (printf "berth-%s" (sha256sum $name | trunc 12)) }}
{{- $_ := set $dashboard "title" (printf "Berth (%s/%s)" .Release.Namespace .Release.Name) }}
{{- $own := dict "namespace" .Release.Namespace "release" .Release.Name }}
{{- range $variable := $dashboard.templating.list }}
{{- with get $own $variable.name }}
{{- $_ := set $variable "query" . }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "berth.metadata" (list . (printf "%s-dashboard" .Release.Name) .Release.Namespace) }}
    {{- mergeOverwrite (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  {{ $name }}.json: {{ toJson $dashboard | toJson }}
{{- end }}
