{{- /* The pods' rights in the cluster that runs them. */}}
{{- $name := include "fedquota.objectName" . }}
{{- if include "fedquota.runsPods" . }}
# To check the token of a request for /metrics, with a TokenReview and a SubjectAccessReview.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-auth-delegator
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {{ include "fedquota.account" . }}
---
# A pod that is stopped asks whether its Deployment is being deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-deployment
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ $name | quote }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-deployment
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-deployment}
subjects:
  - {{ include "fedquota.account" . }}
{{- end }}
