{{- include "podfit.restoreText" .Values }}
{{- if not .Values.readerOnly }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podfit.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    {{- include "podfit.pod" (list . "migrate") | nindent 4 }}
{{- end }}
