{{- if eq .Values.tls.mode "certManager" }}
{{- $issuer := .Values.tls.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "name" "zonewarden" "kind" "Issuer" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: zonewarden-bootstrap
  namespace: {{ .Release.Namespace | quote }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: zonewarden-ca
  namespace: {{ .Release.Namespace | quote }}
spec:
  isCA: true
  commonName: zonewarden-ca
  secretName: zonewarden-ca
  duration: {{ .Values.tls.caSeconds | int64 }}s
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: zonewarden-bootstrap, kind: Issuer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
spec:
  ca: {secretName: zonewarden-ca}
---
{{- end }}
{{- $host := printf "zonewarden.%s.svc" .Release.Namespace }}
{{- with .Values.webhook.url }}{{ $host = (urlParse .).hostname }}{{ end }}
# Zonewarden copies ca.crt into caBundle itself, with an overlap, so cert-manager's injector is not needed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "zonewarden.metadata" . | nindent 2 }}
spec:
  secretName: {{ .Values.tls.secretName | quote }}
  {{ regexMatch "^[0-9.]+$|:" $host | ternary "ipAddresses" "dnsNames" }}: [{{ $host | quote }}]
  duration: {{ .Values.tls.servingSeconds | int64 }}s
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  usages: [digital signature, server auth]
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
