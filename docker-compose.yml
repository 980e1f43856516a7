# Settings go in .env, beside this file. See docs/deploying.md.
name: podfit

x-environment: &environment
  DATABASE_URL_FILE: /secrets/database-url
  REDIS_URL_FILE: /secrets/redis-url
  PODFIT_SECRET_KEY_FILE: /secrets/secret-key
  PODFIT_URL: ${PODFIT_URL:-http://127.0.0.1:${PODFIT_PORT:-8000}}
  PODFIT_HOME: /tmp/podfit
  PODFIT_HEARTBEAT_FILE: /tmp/heartbeat
  HOME: /tmp

x-podfit: &podfit
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: [{path: .env, required: false}]
  environment: *environment
  volumes: ["secrets:/secrets:ro"]
  # The web server migrates the database before it answers.
  depends_on:
    web: {condition: service_healthy}
  # Workers, followers and beat touch this file every few seconds, unless they are stuck.
  healthcheck:
    test: [CMD-SHELL, 'find "$$PODFIT_HEARTBEAT_FILE" -mmin -1 | grep -q .']
    interval: 20s
    timeout: 5s
    retries: 3
    start_period: 5m

x-collector: &collector
  <<: *podfit
  # Only its owner can read a kubeconfig.
  user: ${PODFIT_UID:-1000}:10001
  environment:
    <<: *environment
    KUBECONFIG: /kube/config
  # The folder, because Docker would make a folder of a missing file, and would not see a file being replaced.
  volumes: ["secrets:/secrets:ro", "${PODFIT_KUBE_DIR:-~/.kube}:/kube:ro"]

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 5m

services:
  # The files are readable by any user, since the services run as several. Only they mount the volume.
  secrets:
    image: postgres:18
    network_mode: none
    working_dir: /secrets
    volumes: ["secrets:/secrets"]
    entrypoint: [sh, -euc]
    command:
      - |
        for name in postgres-password redis-password secret-key; do
          if [ ! -s $$name ]; then od -An -N32 -tx1 /dev/urandom | tr -d ' \n' > $$name; fi
        done
        echo "postgres://podfit:$$(cat postgres-password)@postgres:5432/podfit" > database-url
        echo "redis://:$$(cat redis-password)@redis:6379/0" > redis-url
        echo "requirepass $$(cat redis-password)" > redis.conf

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: podfit
      POSTGRES_DB: podfit
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      # Over TCP, because the server that sets the database up answers on the socket, and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, podfit]

  # It holds only tasks that beat will send again, so nothing is saved.
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, /secrets/redis.conf, --bind, 0.0.0.0, --port, "6379", --save, ""]
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis-password) redis-cli -p 6379 ping | grep -q PONG"]

  web:
    <<: *podfit
    command: [podfit, serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:${PODFIT_PORT:-8000}:8000"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]

  worker:
    <<: *collector
    command: [celery, --app, dashboard, worker, --without-mingle, --without-gossip]

  beat:
    <<: *podfit
    command: [celery, --app, dashboard, beat]

  follower:
    <<: *collector
    command:
      - sh
      - -c
      - |
        [ -s "$$KUBECONFIG" ] || echo "Waiting for a kubeconfig: there is none, or PODFIT_UID is not its owner." >&2
        until [ -s "$$KUBECONFIG" ]; do touch "$$PODFIT_HEARTBEAT_FILE"; sleep 2; done
        exec podfit follow

volumes:
  secrets:
  postgres:
