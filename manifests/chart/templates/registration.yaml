{{- $name := include "fedquota.objectName" . }}
{{- if ne .Values.layout "host" }}
# Empty, so that it blocks nothing until the leader is ready and fills it in. The leader never creates it, so deleting
# it ends enforcement for good.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Values.webhook.name | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
{{- if ne .Values.layout "member" }}
  annotations:
    fedquota.io/account: {{ .Release.Namespace }}/{{ $name }}
    fedquota.io/discover-members: {{ .Values.discoverMembers | toString | quote }}
{{- end }}
{{- if or (ne .Values.layout "member") .Values.rbac.directWorkloads }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Values.webhook.name | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
{{- end }}
{{- end }}
