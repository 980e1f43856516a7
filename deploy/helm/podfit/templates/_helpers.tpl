{{- define "podfit.name" -}}
{{- contains "podfit" .Release.Name | ternary .Release.Name (printf "%s-podfit" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "podfit.selector" -}}
app.kubernetes.io/name: podfit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "podfit.labels" -}}
{{ include "podfit.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root context and a component's name. */}}
{{- define "podfit.metadata" -}}
{{- $root := first . -}}
name: {{ include "podfit.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "podfit.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "podfit.commands" -}}
web: [podfit, serve, --host, "*", --port, "8000"]
worker: [celery, --quiet, --app, dashboard, worker, --without-mingle, --without-gossip]
beat: [celery, --quiet, --app, dashboard, beat]
follower: [podfit, follow]
migrate: [python, -c, "from dashboard.ops import database; database.prepare()"]
{{- end }}

{{/* Passes where the process has touched its heartbeat file in the last minute. */}}
{{- define "podfit.heartbeat" -}}
exec:
  command: [sh, -c, 'find "$PODFIT_HEARTBEAT_FILE" -mmin -1 | grep -q .']
timeoutSeconds: 5
{{- end }}

{{/* A pod template. Takes the root context and a component's name. */}}
{{- define "podfit.pod" -}}
{{- $root := first . }}
{{- $component := last . }}
{{- $values := $root.Values }}
{{- $collects := has $component (list "worker" "follower") }}
{{- $kubeconfig := and $collects $values.clusters.kubeconfigSecret }}
{{- /* The migration runs before the release's ConfigMap exists. */}}
{{- $catalogue := and (ne $component "migrate") $values.taintCatalogue }}
{{- $environment := dict "PODFIT_URL" $values.url "PODFIT_HOME" "/tmp/podfit" "HOME" "/tmp" }}
{{- if $collects }}
  {{- $contexts := $values.clusters.local | ternary (list "in-cluster") list }}
  {{- if $kubeconfig }}
    {{- $contexts = concat $contexts $values.clusters.contexts }}
    {{- $_ := set $environment "KUBECONFIG" "/etc/podfit/kube/config" }}
  {{- end }}
  {{- $_ := set $environment "PODFIT_CONTEXTS" (join "," $contexts | required "Set clusters.local, or clusters.kubeconfigSecret and clusters.contexts: there is no cluster to read.") }}
{{- end }}
{{- $beats := has $component (list "worker" "follower" "beat") }}
{{- if $beats }}
  {{- $_ := set $environment "PODFIT_HEARTBEAT_FILE" (printf "/tmp/%s-heartbeat" $component) }}
{{- end }}
{{- if $catalogue }}
  {{- $_ := set $environment "PODFIT_TAINT_CATALOGUE" "/etc/podfit/catalogue/taints.yaml" }}
{{- end -}}
metadata:
  labels:
    {{- include "podfit.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
    {{- with $values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    checksum/catalogue: {{ toYaml $values.taintCatalogue | sha256sum | quote }}
    {{- with $values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- if $collects }}
  serviceAccountName: {{ include "podfit.name" $root }}-reader
  {{- end }}
  automountServiceAccountToken: {{ and $collects $values.clusters.local }}
  # They would be variables that start with PODFIT_.
  enableServiceLinks: false
  restartPolicy: {{ eq $component "migrate" | ternary "Never" "Always" }}
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
    {{- with $values.podSecurityContext }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- with get $values $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: {{ $component }}
      image: "{{ required "Set image.repository to where you pushed podfit's image." $values.image.repository }}:{{ $values.image.tag | default $root.Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      command: {{ get (include "podfit.commands" . | fromYaml) $component | toJson }}
      env:
        {{- range $name, $value := merge $environment $values.settings }}
        - name: {{ quote $name }}
          value: {{ include "podfit.text" (list $name $value) | quote }}
        {{- end }}
        {{- $required := list "DATABASE_URL" "REDIS_URL" "PODFIT_SECRET_KEY" }}
        {{- $optional := dict "web" (list "PODFIT_OIDC_CLIENT_SECRET" "PODFIT_METRICS_TOKEN") }}
        {{- range concat $required (list "PODFIT_WEBHOOK_URL") (get $optional $component | default list) }}
        {{- if hasKey $values.settings . }}{{ fail (printf "%s is a secret: put it in existingSecret, not in settings." .) }}{{ end }}
        - name: {{ . }}
          valueFrom:
            secretKeyRef: {name: {{ quote $values.existingSecret }}, key: {{ . }}, optional: {{ not (has . $required) }}}
        {{- end }}
      {{- if eq $component "web" }}
      ports:
        - {name: http, containerPort: 8000}
      startupProbe:
        httpGet: {path: /healthz, port: http}
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: {path: /healthz, port: http}
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http}
        timeoutSeconds: 10
      {{- else if $beats }}
      startupProbe:
        {{- include "podfit.heartbeat" . | nindent 8 }}
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        {{- include "podfit.heartbeat" . | nindent 8 }}
        periodSeconds: 20
        failureThreshold: 3
      {{- end }}
      resources: {{ (get $values $component).resources | toJson }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $kubeconfig }}
        - {name: kubeconfig, mountPath: /etc/podfit/kube, readOnly: true}
        {{- end }}
        {{- if $catalogue }}
        - {name: catalogue, mountPath: /etc/podfit/catalogue, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    {{- if $kubeconfig }}
    - {name: kubeconfig, secret: {secretName: {{ quote $kubeconfig }}}}
    {{- end }}
    {{- if $catalogue }}
    - {name: catalogue, configMap: {name: {{ include "podfit.name" $root }}-catalogue}}
    {{- end }}
    {{- with $values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
