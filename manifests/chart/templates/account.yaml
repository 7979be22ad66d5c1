apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
{{- if not (include "fedquota.runsPods" .) }}
---
# For the kubeconfig of the pods, which run in another cluster.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ .Release.Name }}-token
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ .Release.Name | quote }}
{{- end }}
