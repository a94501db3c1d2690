{{- define "hookwharf.peer" -}}
- podSelector:
    matchLabels:
      {{- include "hookwharf.selector" . | nindent 6 }}
{{- end }}

{{/* Every TCP port but those listed. */}}
{{- define "hookwharf.otherPorts" -}}
{{- $padded := list }}
{{- range . }}{{ $padded = append $padded (printf "%05d" (int .)) }}{{ end }}
{{- $from := 1 }}
{{- range sortAlpha $padded }}
{{- if lt $from (atoi .) }}
- {port: {{ $from }}, endPort: {{ sub (atoi .) 1 }}}
{{- end }}
{{- $from = add1 (atoi .) }}
{{- end }}
- {port: {{ $from }}, endPort: 65535}
{{- end }}

{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $service := include "hookwharf.services" . | splitList " " }}
{{- $serves := has $service (list "registration" "materializer") }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hookwharf.metadata" (list $ $service) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hookwharf.selector" (list $ $service) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $policy.metricsFrom }}
    - ports: [{port: 9464}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if eq $service "gateway" }}
    - ports: [{port: 8080}]
      {{- with $policy.gatewayFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- else if $serves }}
    - ports: [{port: 9090}]
      from:
        {{- include "hookwharf.peer" (list $ "gateway") | nindent 8 }}
        {{- if eq $service "materializer" }}
        {{- include "hookwharf.peer" (list $ "sender") | nindent 8 }}
        {{- end }}
        {{- with $policy.grpcFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if $serves }}
    - ports:
        {{- range $policy.database.ports }}
        - {port: {{ . }}}
        {{- end }}
      {{- with $policy.database.to }}
      to:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- else }}
    - ports: [{port: 9090}]
      to:
        {{- include "hookwharf.peer" (list $ "materializer") | nindent 8 }}
        {{- if eq $service "gateway" }}
        {{- include "hookwharf.peer" (list $ "registration") | nindent 8 }}
        {{- end }}
    {{- end }}
    {{- if eq $service "sender" }}
    - ports:
        {{- include "hookwharf.otherPorts" $policy.database.ports | trim | nindent 8 }}
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
        # NAT64, by which an IPv6-only cluster reaches IPv4 receivers, with the same exceptions as above.
        - ipBlock:
            cidr: "64:ff9b::/96"
            except: ["64:ff9b::a00:0/104", "64:ff9b::6440:0/106", "64:ff9b::a9fe:0/112", "64:ff9b::ac10:0/108", "64:ff9b::c0a8:0/112"]
        {{- range concat $.Values.egress.allow $.Values.egress.teamAllow | uniq }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
    {{- end }}
    {{- with $policy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- end }}
