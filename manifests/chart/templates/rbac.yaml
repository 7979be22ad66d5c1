{{- $name := include "fedquota.objectName" . }}
{{- if ne .Values.layout "host" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations{{ if or (ne .Values.layout "member") .Values.rbac.directWorkloads }}, mutatingwebhookconfigurations{{ end }}]
    resourceNames: [{{ .Values.webhook.name | quote }}]
    verbs: [get, patch, delete]
  {{- if eq .Values.layout "member" }}
  {{- include "fedquota.followerRules" . | nindent 2 }}
  {{- include "fedquota.guardRules" . | nindent 2 }}
  {{- if .Values.rbac.memberPods }}
  {{- include "fedquota.directRules" . | nindent 2 }}
  {{- end }}
  {{- else }}
  {{- if include "fedquota.isPlain" . }}
  {{- include "fedquota.followerRules" . | nindent 2 }}
  {{- include "fedquota.directRules" . | nindent 2 }}
  {{- end }}
  # The UID of kube-system tells one API server from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  # To ask whether a user may assign a namespace to a Budget.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [list, create, patch, delete]}
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas/status], verbs: [patch]}
  - {apiGroups: [fedquota.io], resources: [budgets/status, grants/status], verbs: [patch]}
  - {apiGroups: [fedquota.io], resources: [hourlogs], verbs: [list, create, update, delete]}
  # To set activeDeadlineSeconds when a workload has reached its run-time limit.
  - {apiGroups: [batch], resources: [jobs], verbs: [patch]}
  - {apiGroups: [kubeflow.org], resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [patch]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [patch]}
  # To park, release, steer and wake them.
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- $watched := .Files.Get "files/kinds.yaml" | fromYaml }}
  {{- $own := list }}
  {{- range regexFindAll "plural: [a-z]+" (.Files.Get "files/crds.yaml") -1 }}
  {{- $own = append $own (trimPrefix "plural: " .) }}
  {{- end }}
  {{- range $group, $resources := dict
        "" (list "namespaces")
        "cluster.karmada.io" (list "clusters")
        "config.karmada.io" (list "resourceinterpretercustomizations" "resourceinterpreterwebhookconfigurations")
        "fedquota.io" (without $own "budgetviews" "hourlogs")
        "policy.karmada.io" (list "clusteroverridepolicies" "federatedresourcequotas" "overridepolicies")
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
  name: {{ $name | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name | quote }}}
{{ include "fedquota.subjects" . }}
{{- if ne .Values.layout "member" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
rules:
  # RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name | quote }}], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-holds, {{ $name }}-members], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}-peer, {{ $name }}-tls], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name | quote }}}
{{ include "fedquota.subjects" . }}
{{- with .Values.memberSecrets.namespace }}
{{- $metadata := printf "name: %s-member-secrets\nnamespace: %q\n%s\n%s" $name . (include "fedquota.objectLabels" $) (include "fedquota.outlivesPods" $) }}
{{ include "fedquota.secretReader" (dict "metadata" $metadata "subjects" (include "fedquota.subjects" $)) }}
{{- end }}
{{- if .Values.rbac.tenants }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-tenant
  {{- include "fedquota.objectLabels" . | nindent 2 }}
    {{- range list "view" "edit" "admin" }}
    rbac.authorization.k8s.io/aggregate-to-{{ . }}: "true"
    {{- end }}
rules:
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas], verbs: [get, list, watch]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list, watch]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [get, list, watch]}
{{- end }}
{{- with .Values.budgets.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-budget-reader
  {{- include "fedquota.objectLabels" $ | nindent 2 }}
rules:
  - {apiGroups: [fedquota.io], resources: [budgets, flavors, grants, hourlogs], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-budget-reader
  {{- include "fedquota.objectLabels" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-budget-reader}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
