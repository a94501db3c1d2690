{{/* A service's variables. It gets no secret that it does not need. */}}
{{- define "hookwharf.env" -}}
{{- $ := first . -}}
{{- $service := last . -}}
{{- $own := get $.Values $service -}}
{{- $env := dict "HOOKWHARF_HTTP" ":8080" "HOOKWHARF_METRICS" ":9464" "HOOKWHARF_SHUTDOWN_TIMEOUT" (printf "%ds" (int $.Values.shutdownSeconds)) -}}

{{- if has $service (list "registration" "materializer") }}
  {{- $_ := set $env "HOOKWHARF_GRPC" ":9090" }}
{{- else }}
  {{- $_ := set $env "HOOKWHARF_MATERIALIZER_TARGETS" (include "hookwharf.target" (list $ "materializer")) }}
{{- end }}
{{- if has $service (list "registration" "sender") }}
  {{- $_ := set $env "HOOKWHARF_EGRESS_ALLOW" (join "," $.Values.egress.allow) }}
  {{- $_ := set $env "HOOKWHARF_TEAM_EGRESS_ALLOW" (join "," $.Values.egress.teamAllow) }}
{{- end }}
{{- if eq $service "gateway" }}
  {{- $_ := set $env "HOOKWHARF_REGISTRATION_TARGETS" (include "hookwharf.target" (list $ "registration")) }}
  {{- $ingressURL := printf "%s://%s" (empty $.Values.ingress.tlsSecret | ternary "http" "https") $.Values.ingress.host }}
  {{- $_ := set $env "HOOKWHARF_PUBLIC_URL" ($.Values.publicURL | default (ternary $ingressURL "" $.Values.ingress.enabled)) }}
{{- end }}
{{- /* 80% of the container's limit. For another unit than Mi or Gi, the process reads its cgroup. */}}
{{- $memory := dig "limits" "memory" "" ($own.resources | default dict) | toString }}
{{- if regexMatch "^[0-9]+[MG]i$" $memory }}
  {{- $mebibytes := mul (regexFind "^[0-9]+" $memory | atoi) (hasSuffix "Gi" $memory | ternary 1024 1) }}
  {{- $_ := set $env "GOMEMLIMIT" (printf "%dMiB" (div (mul $mebibytes 4) 5)) }}
{{- end }}
{{- if $.Values.tls.enabled }}
  {{- $_ := set $env "HOOKWHARF_TLS_CERT_FILE" "/etc/hookwharf/tls/tls.crt" }}
  {{- $_ := set $env "HOOKWHARF_TLS_KEY_FILE" "/etc/hookwharf/tls/tls.key" }}
  {{- $_ := set $env "HOOKWHARF_TLS_CA_FILE" "/etc/hookwharf/tls/ca.crt" }}
  {{- $_ := set $env "HOOKWHARF_TLS_SERVER_NAME" $.Values.tls.serverName }}
{{- end }}

{{- range $name, $value := mergeOverwrite $env $.Values.env ($own.env | default dict) }}
{{- /* Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- with kindIs "float64" $value | ternary (int64 $value) $value | toString }}
- name: {{ $name | quote }}
  value: {{ quote . }}
{{- end }}
{{- end }}

{{- if has $service (list "registration" "materializer") }}
{{ include "hookwharf.fromSecret" (list "HOOKWHARF_DATABASE_URL" $.Values.database.secret $.Values.database.key) }}
{{- end }}
{{- $credentials := dict
  "registration" (list "HOOKWHARF_ENCRYPTION_KEYS" "HOOKWHARF_ADMIN_KEY")
  "materializer" (list "HOOKWHARF_ENCRYPTION_KEYS" "HOOKWHARF_SERVICE_TOKEN")
  "sender" (list "HOOKWHARF_SERVICE_TOKEN")
  "gateway" (list) }}
{{- range get $credentials $service }}
{{ include "hookwharf.fromSecret" (list . $.Values.credentials.secret .) }}
{{- end }}
{{- with $own.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}
