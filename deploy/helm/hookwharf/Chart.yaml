apiVersion: v2
name: hookwharf
description: A self-hosted webhook service on PostgreSQL
type: application
version: 0.1.0
appVersion: latest
# For the preStop sleep, in an image without a shell.
kubeVersion: ">=1.30.0-0"
