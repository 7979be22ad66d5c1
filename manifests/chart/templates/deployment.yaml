{{- $name := include "fedquota.objectName" . }}
{{- if include "fedquota.runsPods" . }}
{{- range .Values.members }}
{{- if not (or $.Values.webhook.url $.Values.webhook.memberUrl (get $.Values.webhook.memberUrls .name)) }}
{{- fail "members need webhook.url or webhook.memberUrl, an address of the Service that their API servers can reach" }}
{{- end }}
{{- end }}
{{- if and .Values.memberSecrets.namespace (not (or .Values.webhook.url (include "fedquota.hasMemberUrl" .) (include "fedquota.memberPods" .))) }}
{{- fail "memberSecrets needs webhook.memberUrl, an address of the Service that the members' API servers can reach, or else memberPods=count" }}
{{- end }}
{{- if and .Values.kubeconfigSecret (ne .Values.layout "host") }}
{{- fail "kubeconfigSecret needs layout=host" }}
{{- end }}
{{- if and .Values.webhook.clientNames (not .Values.webhook.clientCaSecret) }}
{{- fail "webhook.clientNames needs webhook.clientCaSecret" }}
{{- end }}
{{- $certManager := eq .Values.certificates.source "cert-manager" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels:
      {{- include "fedquota.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fedquota.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name | quote }}
      automountServiceAccountToken: true
      {{- include "fedquota.podSettings" . | nindent 6 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fedquota.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "fedquota.container" . | indent 10 | trim }}
          args:
            - serve
            {{- with include "fedquota.clusterArgs" . | trim }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with include "fedquota.memberPods" . }}
            - --member-pods={{ . }}
            {{- end }}
            - --data-dir=/var/lib/fedquota/ledger
            - --webhook-addr=:8443
            - --metrics-addr=:8080
            # Also with one replica, since an upgrade runs two for a while.
            - --leader-elect
            - --namespace=$(POD_NAMESPACE)
            - --lease-name={{ $name }}
            - --advertise-addr=[$(POD_IP)]:8443
            - --shutdown-delay=5s
            - --host-deployment=$(POD_NAMESPACE)/{{ $name }}
            {{- if $certManager }}
            - --tls-cert-file=/etc/fedquota/tls/tls.crt
            - --tls-key-file=/etc/fedquota/tls/tls.key
            - --tls-ca-file=/etc/fedquota/tls/ca.crt
            {{- else }}
            - --tls-secret={{ $name }}-tls
            - --tls-lifetime={{ .Values.certificates.lifetime }}
            {{- end }}
            {{- if .Values.webhook.clientCaSecret }}
            - --client-ca-file=/etc/fedquota/client-ca/ca.crt
            {{- end }}
            {{- range .Values.webhook.clientNames }}
            - {{ print "--client-name=" . | quote }}
            {{- end }}
            - --register-name={{ .Values.webhook.name }}
            {{- if eq .Values.layout "standalone" }}
            - --register-service=$(POD_NAMESPACE)/{{ $name }}:{{ .Values.service.port }}
            {{- end }}
            {{- if .Values.webhook.url }}
            - --register-url={{ .Values.webhook.url }}
            {{- else if eq .Values.layout "host" }}
            - --register-url=https://{{ include "fedquota.serviceHost" . }}:{{ .Values.service.port }}
            {{- end }}
            {{- with .Values.webhook.memberUrl }}
            - --register-member-url={{ . }}
            {{- end }}
            {{- range $member, $url := .Values.webhook.memberUrls }}
            - --register-member-url={{ $member }}={{ $url }}
            {{- end }}
            {{- if include "fedquota.guards" . }}
            - --register-member-owner={{ $name }}-guard
            {{- end }}
            # Or fedquota's own pods could not start while it is down.
            - --register-exempt-namespace=$(POD_NAMESPACE)
            {{- range .Values.webhook.exemptNamespaces }}
            - --register-exempt-namespace={{ . }}
            {{- end }}
            {{- range .Values.extraKinds }}
            - --register-kind={{ . }}
            {{- end }}
            {{- if or .Values.audit .Values.webhook.failOpen }}
            - --register-fail-open
            {{- end }}
            {{- if .Values.webhook.failOpenUnlimited }}
            - --register-fail-open-unlimited
            {{- end }}
            {{- if .Values.audit }}
            - --audit
            {{- end }}
            {{- if not .Values.writeStatus }}
            - --no-status
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            {{- range .Values.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: webhook, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/fedquota}
            {{- if include "fedquota.hasKubeconfigs" . }}
            - {name: clusters, mountPath: /etc/fedquota/clusters, readOnly: true}
            {{- end }}
            {{- if $certManager }}
            - {name: tls, mountPath: /etc/fedquota/tls, readOnly: true}
            {{- end }}
            {{- if .Values.webhook.clientCaSecret }}
            - {name: client-ca, mountPath: /etc/fedquota/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          {{- toYaml (.Values.dataVolume | default (dict "emptyDir" dict)) | nindent 10 }}
        {{- if include "fedquota.hasKubeconfigs" . }}
        {{- include "fedquota.kubeconfigVolume" . | nindent 8 }}
        {{- end }}
        {{- if $certManager }}
        - name: tls
          secret: {secretName: {{ $name }}-issued}
        {{- end }}
        {{- with .Values.webhook.clientCaSecret }}
        - name: client-ca
          secret:
            secretName: {{ . | quote }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fedquota.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fedquota.selector" . | nindent 6 }}
{{- end }}
{{- end }}
