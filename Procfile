release: flakybot migrate
web: env FLAKYBOT_HOST=0.0.0.0 flakybot serve --workers 0
worker: flakybot worker
