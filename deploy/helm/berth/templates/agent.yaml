{{- $name := printf "%s-agent" .Release.Name }}
{{- $default := include "berth.defaultImage" (list . "agent") }}
{{- $images := dict "linux" (.Values.agent.image | default $default) }}
{{- range .Values.pools }}
{{- if eq (.os | default "linux") "windows" }}
{{- $_ := set $images "windows" ($.Values.agent.windowsImage | default (printf "%s-windows" $default)) }}
{{- end }}
{{- end }}
{{- range $os, $image := $images }}
{{- $linux := eq $os "linux" }}
{{- $values := deepCopy $.Values.agent }}
{{- $_ := set $values "podLabels" (merge (dict "berth.dev/os" $os) ($values.podLabels | default dict)) }}
apiVersion: apps/v1
kind: DaemonSet
{{ include "berth.metadata" (list $ (ternary $name (printf "%s-windows" $name) $linux) $.Release.Namespace) }}
spec:
  selector:
    matchLabels:
      {{- include "berth.selector" (list $ "agent") | nindent 6 }}
      berth.dev/os: {{ $os }}
  updateStrategy:
    rollingUpdate: { maxUnavailable: 25% }
  template:
    {{- include "berth.podMetadata" (list $ "agent" $values) | nindent 4 }}
    spec:
      {{- include "berth.podBasics" (list $ $values) | nindent 6 }}
      serviceAccountName: {{ $name }}
      os: { name: {{ $os }} }
      nodeSelector:
        kubernetes.io/os: {{ $os }}
        berth.dev/enabled: "true"
      tolerations:
        - operator: Exists
      {{- /* An agent exits at once on SIGTERM. Only if its node has lost the opt-in label does it wait for running jobs to end. */}}
      terminationGracePeriodSeconds: 21600
      containers:
        - name: agent
          image: {{ $image | quote }}
          imagePullPolicy: {{ $.Values.imagePullPolicy }}
          args:
            - --node=$(NODE_NAME)
            - --token-file=/var/run/berth/token
            {{- include "berth.flags" $ | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
            {{- include "berth.malloc" $ | nindent 12 }}
          resources: {{ $values.resources | default (dict "requests" (dict "cpu" "20m" "memory" "96Mi")) | toJson }}
          volumeMounts:
            - { name: token, mountPath: /var/run/berth, readOnly: true }
          {{- include "berth.serving" $ | nindent 10 }}
          {{- if $linux }}
          {{- include "berth.restricted" $ | nindent 10 }}
          {{- else }}
          securityContext:
            runAsNonRoot: true
            windowsOptions: { runAsUserName: ContainerUser }
          {{- end }}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: { path: token, audience: berth.dev/coordinator, expirationSeconds: 3600 }
---
{{- end }}
{{- /* A runner pod reaches the agent of its own node, across restarts of that agent. */}}
apiVersion: v1
kind: Service
{{ include "berth.metadata" (list . $name .Release.Namespace) }}
spec:
  internalTrafficPolicy: Local
  publishNotReadyAddresses: true
  selector:
    {{- include "berth.selector" (list . "agent") | nindent 4 }}
  ports:
    - { name: link, port: 8443, targetPort: link }
