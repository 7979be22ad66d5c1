{{- if and (include "fedquota.runsPods" .) (not (include "fedquota.setsUp" .)) }}
# The registrations must go before the pods do. Helm would delete this cluster's last, and does not know the others'.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-unregister
  namespace: {{ .Release.Namespace | quote }}
  {{- include "fedquota.labels" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      {{- include "fedquota.pod" . | nindent 6 }}
      containers:
        - {{ include "fedquota.container" . | indent 10 | trim }}
          args:
            - unregister
            - --name={{ .Values.webhook.name }}
            {{- with include "fedquota.clusterArgs" . | trim }}
            {{- . | nindent 12 }}
            {{- end }}
      {{- if include "fedquota.hasKubeconfigs" . }}
          volumeMounts:
            - {name: clusters, mountPath: /etc/fedquota/clusters, readOnly: true}
      volumes:
        {{- include "fedquota.kubeconfigVolume" . | nindent 8 }}
      {{- end }}
{{- end }}
