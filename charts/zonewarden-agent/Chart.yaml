apiVersion: v2
name: zonewarden-agent
description: Keeps copies of marked pods on each node, so that it comes back from a reboot with no API server
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
annotations:
  licenses: Apache-2.0
