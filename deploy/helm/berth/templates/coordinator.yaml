{{- $name := printf "%s-coordinator" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
{{ include "berth.metadata" (list . $name .Release.Namespace) }}
spec:
  replicas: {{ int .Values.coordinator.replicas }}
  selector:
    matchLabels:
      {{- include "berth.selector" (list . "coordinator") | nindent 6 }}
  template:
    {{- include "berth.podMetadata" (list . "coordinator" .Values.coordinator) | nindent 4 }}
    spec:
      {{- include "berth.coordinatorPod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "berth.selector" (list . "coordinator") | nindent 14 }}
      containers:
        - name: coordinator
          image: {{ include "berth.coordinatorImage" . }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - serve
            - --identity=$(POD_NAME)
            {{- include "berth.flags" . | nindent 12 }}
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            {{- include "berth.malloc" . | nindent 12 }}
          resources: {{ .Values.coordinator.resources | default (dict "requests" (dict "cpu" "50m" "memory" "256Mi")) | toJson }}
          {{- include "berth.serving" . | nindent 10 }}
          {{- include "berth.restricted" . | nindent 10 }}
---
{{- /* Only the leader listens on this port. An agent that is refused tries again. */}}
apiVersion: v1
kind: Service
{{ include "berth.metadata" (list . $name .Release.Namespace) }}
spec:
  selector:
    {{- include "berth.selector" (list . "coordinator") | nindent 4 }}
  ports:
    - { name: link, port: 8443, targetPort: link }
{{- if gt (int .Values.coordinator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "berth.metadata" (list . $name .Release.Namespace) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "berth.selector" (list . "coordinator") | nindent 6 }}
{{- end }}
