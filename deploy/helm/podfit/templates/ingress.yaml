{{- include "podfit.restoreText" .Values }}
{{- if .Values.ingress.enabled }}
{{- $url := urlParse .Values.url }}
{{- if ne $url.scheme "https" }}{{ fail "With an Ingress, set url to the https:// address that people open." }}{{ end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "podfit.metadata" (list . "web") | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $url.hostname }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ trimSuffix "/" $url.path | default "/" | quote }}
            pathType: Prefix
            backend:
              service: {name: {{ include "podfit.name" . }}-web, port: {name: http}}
{{- end }}
