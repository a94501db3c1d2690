{{- if .Values.migration.enabled }}
{{- $this := list $ "migration" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hookwharf.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "hookwharf.selector" $this | nindent 8 }}
      {{- with .Values.migration.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "hookwharf.pod" $this | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{ include "hookwharf.container" $this | indent 10 | trim }}
          args: [migrate]
          env:
            {{- with .Values.database }}
            {{- include "hookwharf.fromSecret" (list "HOOKWHARF_DATABASE_URL" (.migrationSecret | default .secret) (.migrationKey | default .key)) | nindent 12 }}
            {{- end }}
          {{- with .Values.migration.volumeMounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with .Values.migration.volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
