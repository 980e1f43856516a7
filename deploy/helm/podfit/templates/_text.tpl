{{/* YAML reads 20270104 and true as a number and a boolean, where Kubernetes wants text. */}}

{{/* A value as it was written. Takes its name and the value. */}}
{{- define "podfit.text" -}}
{{- $name := first . -}}
{{- $value := last . -}}
{{- if kindIs "string" $value -}}
  {{- $value -}}
{{- else if kindIs "invalid" $value -}}
{{- else if and (kindIs "float64" $value) (regexMatch "^-?[0-9]{16}|e" (toJson $value)) -}}
  {{- fail (printf "Put the value of %s in quotes: as a number it loses digits." $name) -}}
{{- else -}}
  {{- /* Through JSON, a large number is not written with an exponent. */ -}}
  {{- toJson $value -}}
{{- end -}}
{{- end }}

{{/* The same for a name or a label, where 1.10 is not 1.1, nor the tag 2.0 the tag 2. */}}
{{- define "podfit.exactText" -}}
{{- $name := first . -}}
{{- $value := last . -}}
{{- if kindIs "float64" $value -}}
  {{- if or (ne $value (floor $value)) (and (eq $name "tag") (lt $value 100.0)) -}}
    {{- fail (printf "Put the value of %s in quotes: as the number %v it may have lost a zero." $name $value) -}}
  {{- end -}}
{{- end -}}
{{- include "podfit.text" . -}}
{{- end }}

{{/* Turns what must be text into text, in place and at any depth. Takes a mapping, and prints nothing. */}}
{{- define "podfit.restoreText" -}}
{{- $mappings := list "annotations" "labels" "matchLabels" "nodeSelector" "podAnnotations" "podLabels" "volumeAttributes" }}
{{- $lists := list "contexts" "namespaces" "pullSecrets" "values" }}
{{- $names := list "claimName" "className" "existingSecret" "kubeconfigSecret" "name" "priorityClassName" "secretName" "tlsSecret" }}
{{- $others := list "key" "meaning" "owner" "path" "remedy" "repository" "subPath" "tag" "value" }}
{{- $parent := . }}
{{- range $field, $value := omit $parent "settings" }}
  {{- if and (kindIs "map" $value) (has $field $mappings) }}
    {{- range $key, $each := $value }}
      {{- $_ := set $value $key (include "podfit.exactText" (list $key $each)) }}
    {{- end }}
  {{- else if kindIs "map" $value }}
    {{- include "podfit.restoreText" $value }}
  {{- else if and (kindIs "slice" $value) (has $field $lists) }}
    {{- $texts := list }}
    {{- range $value }}
      {{- $texts = append $texts (include "podfit.exactText" (list $field .)) }}
    {{- end }}
    {{- $_ := set $parent $field $texts }}
  {{- else if kindIs "slice" $value }}
    {{- range $value }}
      {{- if kindIs "map" . }}{{ include "podfit.restoreText" . }}{{ end }}
    {{- end }}
  {{- else if and (has $field (concat $names $others)) (not (kindIs "invalid" $value)) }}
    {{- $_ := set $parent $field (include "podfit.exactText" (list $field $value)) }}
  {{- end }}
{{- end }}
{{- end }}
