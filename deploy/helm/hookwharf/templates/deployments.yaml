{{- range $service := include "hookwharf.services" . | splitList " " }}
{{- $own := get $.Values $service }}
{{- $this := list $ $service }}
{{- $serves := has $service (list "registration" "materializer") }}
{{- $volumes := $own.volumes | default list }}
{{- $mounts := $own.volumeMounts | default list }}
{{- if $.Values.tls.enabled }}
{{- $secret := ternary $.Values.tls.serverSecret $.Values.tls.clientSecret $serves }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/hookwharf/tls" "readOnly" true) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hookwharf.metadata" $this | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Long enough for the other services to look the new pod up.
  minReadySeconds: 15
  selector:
    matchLabels:
      {{- include "hookwharf.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hookwharf.selector" $this | nindent 8 }}
      {{- with $own.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "hookwharf.pod" $this | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.shutdownSeconds 15 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "hookwharf.selector" $this | nindent 14 }}
      containers:
        - {{ include "hookwharf.container" $this | indent 10 | trim }}
          args: [serve, {{ $service }}]
          env:
            {{- include "hookwharf.env" $this | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9464}
            {{- if $serves }}
            - {name: grpc, containerPort: 9090}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 45
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if eq $service "gateway" }}
          lifecycle:
            # Load balancers go on sending for a moment after a pod is told to stop.
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          {{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
