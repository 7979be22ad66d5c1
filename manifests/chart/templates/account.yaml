{{- $name := include "fedquota.objectName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
{{- if not (include "fedquota.runsPods" .) }}
---
# For the kubeconfig of the pods, which run in another cluster.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $name }}-token
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
  {{- include "fedquota.outlivesPods" . | nindent 2 }}
    kubernetes.io/service-account.name: {{ $name | quote }}
{{- end }}
