{{- $name := include "fedquota.objectName" . }}
{{- if include "fedquota.runsPods" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fedquota.selector" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ .Values.service.port }}
      targetPort: webhook
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
---
# Apart from the webhook's Service, which may be open to other clusters.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.objectLabels" . | nindent 2 }}
    # For the ServiceMonitor, since Argo CD may overwrite the instance label.
    fedquota.io/metrics: {{ $name | quote }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "fedquota.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
