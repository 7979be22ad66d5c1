{{- /*
By default every service account shares the API server's level workload-low. Tenants' writes that wait for the webhook
could fill it, and the calls that the webhook needs in order to answer them would then queue behind those writes.
*/}}
{{- if include "fedquota.holdsQuotas" . }}
{{- $name := include "fedquota.objectName" . }}
{{- range $suffix := list "-leader" "" }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ print $name $suffix | quote }}
  {{- include "fedquota.objectLabels" $ | nindent 2 }}
spec:
  matchingPrecedence: {{ $suffix | empty | ternary 850 250 }}
  priorityLevelConfiguration: {name: {{ $suffix | empty | ternary "workload-high" "leader-election" }}}
  distinguisherMethod: {type: {{ $suffix | empty | ternary "ByNamespace" "ByUser" }}}
  rules:
    - subjects:
        {{- range (include "fedquota.subjects" $ | fromYaml).subjects }}
        {{- if eq .kind "ServiceAccount" }}
        - {kind: ServiceAccount, serviceAccount: {name: {{ .name | quote }}, namespace: {{ .namespace | quote }}}}
        {{- else }}
        - {kind: {{ .kind }}, {{ lower .kind }}: {name: {{ .name | quote }}}}
        {{- end }}
        {{- end }}
      {{- if $suffix }}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: [{{ $.Release.Namespace | quote }}]}
        - {apiGroups: [""], resources: [configmaps], verbs: [get, create, update], namespaces: [{{ $.Release.Namespace | quote }}]}
      {{- else }}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: [get]}
      {{- end }}
{{- end }}
{{- end }}
