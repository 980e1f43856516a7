{{- if not .Values.readerOnly }}
apiVersion: v1
kind: Service
metadata:
  {{- include "podfit.metadata" (list . "web") | nindent 2 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector:
    {{- include "podfit.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: 8000, targetPort: http}
{{- end }}
