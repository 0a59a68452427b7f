apiVersion: batch/v1
kind: Job
{{ include "berth.metadata" (list . (printf "%s-drain" .Release.Name) .Release.Namespace) }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ add (int .Values.uninstall.waitSeconds) 120 }}
  template:
    {{- include "berth.podMetadata" (list . "drain" .Values.coordinator) | nindent 4 }}
    spec:
      {{- include "berth.coordinatorPod" . | nindent 6 }}
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: drain
          image: {{ include "berth.coordinatorImage" . }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - drain
            - --wait-seconds={{ int .Values.uninstall.waitSeconds }}
            {{- include "berth.flags" . | nindent 12 }}
          {{- /* No CPU request, so that it fits a cluster that is full of jobs. */}}
          resources: { requests: { cpu: 0, memory: 64Mi } }
          {{- include "berth.restricted" . | nindent 10 }}
