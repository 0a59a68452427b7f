{{- /* The coordinator checks these rules too, among others. Checking them here makes the install itself fail. */}}
{{- range $name, $pool := .Values.pools }}
{{- if and $pool.maxRunners (gt (int $pool.minRunners) (int $pool.maxRunners)) }}
{{- fail (printf "pools.%s.minRunners is above maxRunners" $name) }}
{{- end }}
{{- if and (eq ($pool.os | default "linux") "windows") (ne ($pool.mode | default "plain") "plain") }}
{{- fail (printf "pools.%s.mode: the runner has no containers on Windows; use plain" $name) }}
{{- end }}
{{- end }}
{{- if eq (include "berth.jobNamespace" .) .Release.Namespace }}
{{- fail "jobs.namespace must differ from the release's namespace, which holds the GitHub Secret" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "berth.metadata" (list . (printf "%s-config" .Release.Name) .Release.Namespace) }}
data:
  values.yaml: {{ toPrettyJson .Values | toJson }}
{{- /* The anchors own everything that is made at run time. Deleting the one in the job namespace ends every running job. */}}
{{- range list .Release.Namespace (include "berth.jobNamespace" .) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "berth.metadata" (list $ (printf "%s-anchor" $.Release.Name) .) }}
{{- end }}
