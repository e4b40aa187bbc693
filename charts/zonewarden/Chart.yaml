apiVersion: v2
name: zonewarden
description: Zone-aware disruption budgets and rollout guards
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: '>=1.30.0-0'
annotations:
  licenses: Apache-2.0
