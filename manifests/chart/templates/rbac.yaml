{{- if ne .Values.layout "host" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
rules:
  # The UID of kube-system tells one API server from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations{{ if ne .Values.layout "member" }}, mutatingwebhookconfigurations{{ end }}]
    resourceNames: [{{ .Values.webhook.name | quote }}]
    verbs: [get, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  {{- if eq .Values.layout "member" }}
  # A probe is a dry run of an Event.
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- if dig "memberPods" true .Values.rbac }}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  # Only their metadata is read: to follow a pod to its workload, and to find its node's Flavors.
  {{- $owners := .Files.Get "files/kinds.yaml" | fromYaml }}
  {{- $_ := set $owners "" (list "nodes" "replicationcontrollers") }}
  {{- $_ := set $owners "serving.knative.dev" (list "configurations" "revisions" "services") }}
  {{- range .Values.extraKinds }}
  {{- $parts := splitn "." 2 . }}
  {{- $_ := set $owners $parts._1 (append (get $owners $parts._1 | default list) $parts._0) }}
  {{- end }}
  {{- range $group, $resources := $owners }}
  - {apiGroups: [{{ $group | quote }}], resources: [{{ join ", " $resources }}], verbs: [get, list]}
  {{- end }}
  {{- end }}
  {{- else }}
  {{- if .Values.discoverMembers }}
  - {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [get, list]}
  {{- end }}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [list, create, patch, delete]}
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas/status], verbs: [patch]}
  - {apiGroups: [fedquota.io], resources: [budgets/status], verbs: [patch]}
  # To park, release and wake them.
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- $watched := .Files.Get "files/kinds.yaml" | fromYaml }}
  {{- range $group, $resources := dict
        "" (list "namespaces")
        "config.karmada.io" (list "resourceinterpretercustomizations")
        "fedquota.io" (list "budgets" "flavors")
        "policy.karmada.io" (list "federatedresourcequotas")
        "resource.k8s.io" (list "resourceclaimtemplates")
        "scheduling.k8s.io" (list "priorityclasses")
        "trainer.kubeflow.org" (list "clustertrainingruntimes" "trainingruntimes")
        "work.karmada.io" (list "resourcebindings" "works") }}
  {{- $_ := set $watched $group (concat (get $watched $group | default list) $resources) }}
  {{- end }}
  {{- range .Values.extraKinds }}
  {{- $parts := splitn "." 2 . }}
  {{- $_ := set $watched $parts._1 (append (get $watched $parts._1 | default list) $parts._0) }}
  {{- end }}
  {{- range $group, $resources := $watched }}
  - {apiGroups: [{{ $group | quote }}], resources: [{{ join ", " $resources }}], verbs: [get, list, watch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name | quote }}}
{{ include "fedquota.subjects" . }}
{{- if ne .Values.layout "member" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
rules:
  # RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ .Release.Name | quote }}], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ .Release.Name }}-holds, {{ .Release.Name }}-members], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ .Release.Name }}-peer, {{ .Release.Name }}-tls], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
{{ include "fedquota.subjects" . }}
{{- if .Values.discoverMembers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-members
  namespace: {{ include "fedquota.clusterNamespace" . | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
rules:
  # These are Karmada's own credentials, which administer the members.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-members
  namespace: {{ include "fedquota.clusterNamespace" . | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-members}
{{ include "fedquota.subjects" . }}
{{- end }}
{{- if dig "tenants" true .Values.rbac }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-tenant
  {{- include "fedquota.labels" . | nindent 2 }}
    {{- range list "view" "edit" "admin" }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas], verbs: [get, list, watch]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list, watch]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [get, list, watch]}
{{- end }}
{{- with dig "readers" list (.Values.budgets | default dict) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-budget-reader
  {{- include "fedquota.labels" $ | nindent 2 }}
rules:
  - {apiGroups: [fedquota.io], resources: [budgets, flavors], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $.Release.Name }}-budget-reader
  {{- include "fedquota.labels" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $.Release.Name }}-budget-reader}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
