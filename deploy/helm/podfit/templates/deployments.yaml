{{- include "podfit.restoreText" .Values }}
{{- if not .Values.readerOnly }}
{{- range $component := list "web" "worker" "beat" "follower" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podfit.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- if eq $component "beat" }}
  # A second one, even during a rollout, would send every task twice.
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  replicas: {{ (get $.Values $component).replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "podfit.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    {{- include "podfit.pod" (list $ $component) | nindent 4 }}
{{- end }}
{{- end }}
