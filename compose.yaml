# Cluster mode on one host. docs/deployment.md says what goes in .env.
name: toolsnode

x-toolsnode: &toolsnode
  build: .
  init: true
  env_file: .env
  volumes: ["data:/data"]  # Attachments, unless TOOLSNODE_STORAGE_URL names S3. Every process needs them.
  environment:
    DATABASE_URL: postgresql://toolsnode:${POSTGRES_PASSWORD:?Set it in .env}@postgres/toolsnode
    REDIS_URL: redis://redis:6379/0
    TOOLSNODE_SECRET_KEY: ${TOOLSNODE_SECRET_KEY:?Set it in .env}

x-running: &running
  restart: unless-stopped
  stop_grace_period: 30s  # Longer than TOOLSNODE_GRACE_SECONDS.
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  web:
    <<: [*toolsnode, *running]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 5s
      start_period: 30s

  worker:
    <<: [*toolsnode, *running]
    command: [worker]
    deploy: {replicas: 2}

  migrate:
    <<: *toolsnode
    command: [migrate]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolsnode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while it sets up a new database, the server answers on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, toolsnode]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
