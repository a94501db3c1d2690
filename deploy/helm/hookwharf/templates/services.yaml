apiVersion: v1
kind: Service
metadata:
  name: {{ include "hookwharf.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "hookwharf.labels" (list $ "gateway") | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "hookwharf.selector" (list $ "gateway") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- range $service := include "hookwharf.services" . | splitList " " }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hookwharf.metadata" (list $ $service) | nindent 2 }}
spec:
  # Clients connect to every pod themselves, and stay connected while the database is away.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "hookwharf.selector" (list $ $service) | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
    {{- if has $service (list "registration" "materializer") }}
    - {name: grpc, port: 9090, targetPort: grpc, appProtocol: grpc}
    {{- end }}
{{- end }}
