{{- if and .Values.tls.enabled .Values.tls.issuerRef }}
{{- range $side, $secret := dict "server" .Values.tls.serverSecret "client" .Values.tls.clientSecret }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "hookwharf.metadata" (list $ $side) | nindent 2 }}
spec:
  secretName: {{ quote $secret }}
  commonName: {{ include "hookwharf.name" $ }}-{{ $side }}
  {{- if eq $side "server" }}
  dnsNames:
    - {{ quote $.Values.tls.serverName }}
    {{- range list "registration" "materializer" }}
    - {{ include "hookwharf.target" (list $ .) | trimSuffix ":9090" }}
    {{- end }}
  {{- end }}
  # A sender's certificate cannot pass for a server's.
  usages: [digital signature, {{ $side }} auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $.Values.tls.issuerRef | nindent 4 }}
{{- end }}
{{- end }}
