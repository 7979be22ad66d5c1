{{- /*
The way to the members: Karmada's cluster proxy, and roles that Karmada propagates. The setup hook renders this with
`ForHook` set.

Karmada removes its copy of a role when the template is deleted, and not when the policy is, so the two can be deleted
in either order.
*/}}

{{- /* Karmada lets its impersonator act as whoever is bound to the proxy, so a group would open it to all in that group. */}}
{{- define "fedquota.proxySubjects" -}}
subjects:
  - {{ include "fedquota.account" . }}
  {{- range .Values.rbac.extraSubjects }}
  {{- if ne .kind "Group" }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}

{{- define "fedquota.propagatedMetadata" -}}
labels:
  {{- include "fedquota.selector" . | nindent 2 }}
{{- if .ForHook }}
# If the host is a member too, Argo CD may take Karmada's copy there for a stray object of its Application.
annotations:
  argocd.argoproj.io/compare-options: IgnoreExtraneous
  argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- else }}
{{ include "fedquota.outlivesPods" . }}
{{- end }}
{{- end }}

{{- $name := include "fedquota.objectName" . }}
{{- if and .Values.discoverMembers (include "fedquota.holdsQuotas" .) }}
{{- $guards := include "fedquota.guards" . }}
{{- $guarded := include "fedquota.guardedMembers" . | fromJsonArray }}
{{- $propagates := or .ForHook (.Capabilities.APIVersions.Has "policy.karmada.io/v1alpha1/ClusterPropagationPolicy") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-proxy
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
rules:
  # Each member's own RBAC decides what a request through the proxy may do.
  - {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
  {{- if $guards }}
  - apiGroups: [cluster.karmada.io]
    resources: [clusters/proxy]
    {{- with $guarded }}
    resourceNames: {{ toJson . }}
    {{- end }}
    verbs: [create, patch, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-proxy
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-proxy}
{{ include "fedquota.proxySubjects" . }}
{{- if $propagates }}
{{- $policies := dict "follower" (list "follower" "impersonator") }}
{{- if $guards }}{{ $_ := set $policies "guard" (list "guard") }}{{ end }}
{{- range $policy, $roles := $policies }}
---
# The policy precedes its templates and has a high priority, or a policy that selects all roles would claim them.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: {{ $name }}-{{ $policy }}
  {{- include "fedquota.objectLabels" $ | nindent 2 }}
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  priority: 1000000
  preemption: Always
  # A member that joins again may still have its copies.
  conflictResolution: Overwrite
  resourceSelectors:
    {{- range $roles }}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: {{ $name }}-{{ . }}}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: {{ $name }}-{{ . }}}
    {{- end }}
  placement:
    clusterAffinity:
      {{- if and (eq $policy "guard") $guarded }}
      clusterNames: {{ toJson $guarded }}
      {{- end }}
      labelSelector:
        matchExpressions:
          - {key: fedquota.io/follow, operator: NotIn, values: ["false"]}
    clusterTolerations:
      - {operator: Exists}
{{- end }}
{{- end }}
{{- if or $propagates (eq .Values.layout "karmada") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-follower
  {{- include "fedquota.propagatedMetadata" . | nindent 2 }}
rules:
  {{- include "fedquota.followerRules" . | nindent 2 }}
  # The webhook configuration has the key that this member's API server calls with.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ .Values.webhook.name | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-follower
  {{- include "fedquota.propagatedMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-follower}
{{ include "fedquota.proxySubjects" . }}
---
# The proxy passes on the account's groups, but Karmada lets its impersonator act only as the account. This role is of no
# use without the right to impersonate a user, which the impersonator does not have on the control plane.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-impersonator
  {{- include "fedquota.propagatedMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [groups]
    resourceNames: ["system:serviceaccounts", "system:serviceaccounts:{{ .Release.Namespace }}"]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-impersonator
  {{- include "fedquota.propagatedMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-impersonator}
subjects:
  - {kind: ServiceAccount, name: karmada-impersonator, namespace: {{ .Values.karmada.clusterNamespace | quote }}}
{{- if $guards }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-guard
  {{- include "fedquota.propagatedMetadata" . | nindent 2 }}
rules:
  # A server-side apply names what it creates, so RBAC can limit it.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations{{ if .Values.rbac.directWorkloads }}, mutatingwebhookconfigurations{{ end }}]
    resourceNames: [{{ .Values.webhook.name | quote }}]
    verbs: [get, create, patch, delete]
  # This role owns those configurations, so the member deletes them when Karmada takes the role away.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [{{ $name }}-guard], verbs: [get]}
  {{- include "fedquota.guardRules" . | nindent 2 }}
  {{- if .Values.rbac.memberPods }}
  {{- include "fedquota.directRules" . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-guard
  {{- include "fedquota.propagatedMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-guard}
{{ include "fedquota.proxySubjects" . }}
  {{- if eq .Values.layout "standalone" }}
  - {kind: ServiceAccount, name: {{ $name }}-unregister, namespace: {{ .Release.Namespace | quote }}}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
