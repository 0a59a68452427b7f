{{- $prefix := include "berth.clusterWide" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "berth.metadata" (list . (printf "%s-berth" $prefix) "") }}
description: Job pods. High, since preemption ignores disruption budgets; they never preempt a neighbour.
value: {{ int .Values.jobs.priority }}
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "berth.metadata" (list . (printf "%s-usher" $prefix) "") }}
description: Ushers, which clear overprovisioning pods from a job's room. They can preempt only pods of negative priority.
value: 0
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "berth.metadata" (list . (printf "%s-scout" $prefix) "") }}
description: Scouts. Below all real work, and above the -10 under which Cluster Autoscaler ignores a pod.
value: -5
preemptionPolicy: Never
