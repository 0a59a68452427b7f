{{- /* Rules by account, and by where they apply. */}}
{{- define "berth.rules" -}}
coordinator:
  cluster:
    - { apiGroups: [""], resources: [nodes], verbs: [list, watch] }
    - { apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list] }
    - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  own:
    # Not limited to named Secrets: a removed pool's credentials are still needed to delete its scale set.
    - { apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list, watch, create] }
    - { apiGroups: [""], resources: [secrets], verbs: [update], resourceNames: [{{ .Release.Name }}-authority, {{ .Release.Name }}-agent-tls] }
    - { apiGroups: [""], resources: [configmaps], verbs: [patch], resourceNames: [{{ .Release.Name }}-ledger] }
    - { apiGroups: [""], resources: [services], verbs: [get], resourceNames: [{{ .Release.Name }}-agent] }
    - { apiGroups: [""], resources: [events], verbs: [create] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
    - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, update], resourceNames: [{{ .Release.Name }}-coordinator] }
  jobs:
    - { apiGroups: [""], resources: [pods], verbs: [list, watch, create, patch, delete, deletecollection] }
    - { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete] }
    - { apiGroups: [""], resources: [events], verbs: [list, create] }
agent:
  cluster:
    # RBAC cannot narrow these to one node. The admission policy narrows every write.
    - { apiGroups: [""], resources: [nodes, pods], verbs: [list, watch] }
    - { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
  own:
    - { apiGroups: [""], resources: [secrets], verbs: [list, watch], resourceNames: [{{ .Release.Name }}-agent-tls] }
  jobs:
    - { apiGroups: [""], resources: [pods], verbs: [create, patch, delete] }
    - { apiGroups: [""], resources: [pods/resize], verbs: [patch] }
    - { apiGroups: [""], resources: [pods/log], verbs: [get] }
    - { apiGroups: [""], resources: [secrets], verbs: [create] }
    - { apiGroups: [""], resources: [events], verbs: [list] }
{{- end }}
{{- $namespaces := dict "cluster" "" "own" .Release.Namespace "jobs" (include "berth.jobNamespace" .) }}
{{- range $program, $scopes := include "berth.rules" . | fromYaml }}
{{- $account := printf "%s-%s" $.Release.Name $program }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "berth.metadata" (list $ $account $.Release.Namespace) }}
{{- range $scope, $rules := $scopes }}
{{- $namespace := get $namespaces $scope }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $name := ternary (printf "%s-%s" (include "berth.clusterWide" $) $program) $account (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "berth.metadata" (list $ $name $namespace) }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "berth.metadata" (list $ $name $namespace) }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- end }}
