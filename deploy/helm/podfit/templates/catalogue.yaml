{{- include "podfit.restoreText" .Values }}
{{- with .Values.taintCatalogue }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podfit.metadata" (list $ "catalogue") | nindent 2 }}
data:
  taints.yaml: |
    {{- toYaml . | nindent 4 }}
{{- end }}
