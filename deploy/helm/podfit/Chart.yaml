apiVersion: v2
name: podfit
description: Why can't this pod run there? A read-only dashboard for Kubernetes scheduling.
type: application
version: 0.1.0
appVersion: 0.1.0
