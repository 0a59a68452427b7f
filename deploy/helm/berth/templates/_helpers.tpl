{{/* The names here are those of shared/config/release.ts. */}}

{{- define "berth.jobNamespace" -}}
{{ (required "jobs is empty: remove the key, or give it values" .Values.jobs).namespace | default (printf "%s-jobs" .Release.Name) }}
{{- end }}

{{/* The prefix of cluster-wide objects, which two releases must not share. */}}
{{- define "berth.clusterWide" -}}
{{ .Release.Namespace }}-{{ .Release.Name }}
{{- end }}

{{- define "berth.labels" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ name namespace); the namespace is empty for a cluster-wide object. */}}
{{- define "berth.metadata" -}}
metadata:
  name: {{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "berth.labels" (first .) | nindent 4 }}
{{- end }}

{{/* Takes (list $ program). */}}
{{- define "berth.defaultImage" -}}
{{ index (first .).Chart.Annotations "berth.dev/image-prefix" }}berth-{{ last . }}:{{ (first .).Chart.AppVersion }}
{{- end }}

{{- define "berth.coordinatorImage" -}}
{{ .Values.coordinator.image | default (include "berth.defaultImage" (list . "coordinator")) | quote }}
{{- end }}

{{- define "berth.flags" -}}
- --release={{ .Release.Name }}
- --namespace={{ .Release.Namespace }}
- --job-namespace={{ include "berth.jobNamespace" . }}
- --log-level={{ .Values.logLevel }}
{{- end }}

{{/* Takes (list $ component values). Service meshes are turned off: a sidecar would break the node-local Service, and keep the uninstall Job from ending. */}}
{{- define "berth.podMetadata" -}}
metadata:
  labels:
    {{- $own := include "berth.selector" (list (first .) (index . 1)) | fromYaml }}
    {{- mergeOverwrite (dict "sidecar.istio.io/inject" "false") ((last .).podLabels | default dict) $own | toYaml | nindent 4 }}
  annotations:
    {{- mergeOverwrite (dict "linkerd.io/inject" "disabled") ((last .).podAnnotations | default dict) | toYaml | nindent 4 }}
{{- end }}

{{/* Takes (list $ values). */}}
{{- define "berth.podBasics" -}}
enableServiceLinks: false
{{- with (last .).priorityClassName }}
priorityClassName: {{ . }}
{{- end }}
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "berth.coordinatorPod" -}}
{{ include "berth.podBasics" (list . .Values.coordinator) }}
serviceAccountName: {{ .Release.Name }}-coordinator
os: { name: linux }
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") (.Values.coordinator.nodeSelector | default dict) | toJson }}
{{- with .Values.coordinator.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- with .Values.coordinator.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- end }}

{{/* Restricted Pod Security. The images name a numeric user, so a platform may assign another. */}}
{{- define "berth.restricted" -}}
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{/* Without this, glibc cannot return freed TLS buffers to the system, since they lie between those of long-lived links. */}}
{{- define "berth.malloc" -}}
- { name: MALLOC_MMAP_THRESHOLD_, value: "8192" }
- { name: MALLOC_ARENA_MAX, value: "2" }
{{- end }}

{{- define "berth.serving" -}}
ports:
  - { name: link, containerPort: 8443 }
  - { name: health, containerPort: 8080 }
startupProbe:
  httpGet: { path: /readyz, port: health }
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 3600
livenessProbe:
  httpGet: { path: /livez, port: health }
  periodSeconds: 20
  timeoutSeconds: 10
{{- end }}
