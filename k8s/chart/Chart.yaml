apiVersion: v2
name: pgfleet
description: A PostgreSQL connection pooler that runs as a fleet
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
