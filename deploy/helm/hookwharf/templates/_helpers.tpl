{{/* Templates that take (list $ service) describe one service. */}}

{{- define "hookwharf.services" -}}gateway registration materializer sender{{- end }}

{{- define "hookwharf.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "hookwharf.releaseSelector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hookwharf.selector" -}}
{{ include "hookwharf.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "hookwharf.labels" -}}
{{- $ := first . -}}
{{ include "hookwharf.selector" . }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "hookwharf.metadata" -}}
name: {{ include "hookwharf.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "hookwharf.labels" . | nindent 2 }}
{{- end }}

{{/* A service's headless name, which resolves to all its pods. */}}
{{- define "hookwharf.target" -}}
{{ include "hookwharf.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc:9090
{{- end }}

{{- define "hookwharf.pod" -}}
{{- $ := first . -}}
{{- $own := get $.Values (last .) -}}
automountServiceAccountToken: false
# Kubernetes would otherwise add variables that begin with HOOKWHARF_.
enableServiceLinks: false
securityContext:
  {{- toYaml $.Values.podSecurityContext | nindent 2 }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "hookwharf.container" -}}
{{- $ := first . -}}
name: {{ last . }}
image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $.Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml (get $.Values (last .)).resources | nindent 2 }}
{{- end }}

{{/* Takes (list variable secret key). */}}
{{- define "hookwharf.fromSecret" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end }}
