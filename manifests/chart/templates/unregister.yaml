{{- /*
The registrations must go before the pods do. Helm would delete this cluster's last, and does not know the others'.
The Job has an account of its own, since Argo CD runs it after it has deleted the pods' account.
*/}}
{{- $name := include "fedquota.objectName" . }}
{{- if and (include "fedquota.runsPods" .) (not (include "fedquota.setsUp" .)) }}
{{- $hook := dict "root" . "job" "unregister" }}
{{- $standalone := eq .Values.layout "standalone" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "ServiceAccount") | nindent 2 }}
{{- if $standalone }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "ClusterRole") | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [{{ .Values.webhook.name | quote }}]
    verbs: [get, delete]
  # To release those that are parked.
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list, patch]}
  {{- if include "fedquota.isPlain" . }}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
  {{- include "fedquota.directRules" . | nindent 2 }}
  {{- end }}
  {{- if .Values.discoverMembers }}
  - {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [get, list]}
  {{- end }}
  {{- if include "fedquota.guards" . }}
  - {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get, patch, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "ClusterRoleBinding") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-unregister}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-unregister, namespace: {{ .Release.Namespace | quote }}}
{{- with .Values.memberSecrets.namespace }}
{{- $metadata := include "fedquota.hookMetadata" (dict "root" $ "job" "unregister" "kind" "Role" "suffix" "-secrets" "namespace" .) }}
{{- $subjects := printf "subjects:\n  - {kind: ServiceAccount, name: %s-unregister, namespace: %q}" $name $.Release.Namespace }}
{{ include "fedquota.secretReader" (dict "metadata" $metadata "subjects" $subjects) }}
{{- end }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fedquota.hookMetadata" (set $hook "kind" "Job") | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}-unregister
      automountServiceAccountToken: {{ $standalone }}
      {{- include "fedquota.podSettings" . | nindent 6 }}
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
