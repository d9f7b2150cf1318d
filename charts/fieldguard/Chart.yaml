apiVersion: v2
name: fieldguard
description: An admission webhook that keeps fields with their managers and gives children their parents' labels
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
