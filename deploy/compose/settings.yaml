# The settings of the Compose worker: see docs/settings.md. After an edit: docker compose restart worker
cluster: default
allow: []
paused: false
