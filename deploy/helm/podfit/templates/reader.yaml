{{- include "podfit.restoreText" .Values }}
{{- $reader := printf "%s-reader" (include "podfit.name" .) }}
{{- /* A ClusterRole has no namespace, and two releases may share a name. */}}
{{- $role := printf "%s:%s" .Release.Namespace $reader -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podfit.metadata" (list . "reader") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- if or .Values.clusters.local .Values.readerOnly }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
# Exactly the kinds of scheduling/sources/wire/kinds.py.
rules:
  - apiGroups: [""]
    resources: [events, limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [replicationcontrollers, resourcequotas, services]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, mutatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [clusterqueues, localqueues, resourceflavors, workloads]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels:
    {{- include "podfit.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $reader }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- if .Values.readerOnly }}
---
# Kubernetes fills in the token, which lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  {{- include "podfit.metadata" (list . "reader") | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $reader }}
{{- end }}
