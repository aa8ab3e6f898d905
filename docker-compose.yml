# capgate and its services on one machine:  deploy/make-env && docker compose up --build --detach
name: capgate

x-bucket: &bucket
  CAPGATE_S3_BUCKET: capgate
  CAPGATE_S3_ACCESS_KEY: ${CAPGATE_S3_ACCESS_KEY:?run deploy/make-env}
  CAPGATE_S3_SECRET_KEY: ${CAPGATE_S3_SECRET_KEY:?run deploy/make-env}

x-database: &database
  CAPGATE_DATABASE_URL: postgresql://capgate:${POSTGRES_PASSWORD:?run deploy/make-env}@postgres/capgate

x-image: &image
  build: {context: ., dockerfile: deploy/Dockerfile}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-gateway: &gateway
  <<: *image
  restart: unless-stopped
  stop_grace_period: 340s  # past CAPGATE_SHUTDOWN_SECONDS, so that paid submits finish
  env_file: [{path: .env, required: false}]
  environment:
    <<: [*database, *bucket]
    CAPGATE_REDIS_URL: redis://:${VALKEY_PASSWORD:?run deploy/make-env}@valkey/0
    CAPGATE_S3_ENDPOINT: http://garage:3900
    CAPGATE_S3_REGION: garage
    CAPGATE_ADMIN_TOKEN: ${CAPGATE_ADMIN_TOKEN:?run deploy/make-env}
    CAPGATE_SECRET_KEY: ${CAPGATE_SECRET_KEY:?run deploy/make-env}
    CAPGATE_PUBLIC_URL: ${CAPGATE_PUBLIC_URL:-http://127.0.0.1:${API_PORT:-8000}}
    CAPGATE_PAGES_DOMAIN: ${CAPGATE_PAGES_DOMAIN:-pages.localhost}
    CAPGATE_CONFIG: /etc/capgate.toml
    # The worker's probes take the API's port, so that one health check fits both.
    CAPGATE_WORKER_HOST: 0.0.0.0
    CAPGATE_WORKER_PORT: 8000
    # From the shell or from .env.
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    FAL_KEY: ${FAL_KEY:-}
    REPLICATE_API_TOKEN: ${REPLICATE_API_TOKEN:-}
    GEMINI_API_KEY: ${GEMINI_API_KEY:-}
    ELEVENLABS_API_KEY: ${ELEVENLABS_API_KEY:-}
    BRAVE_API_KEY: ${BRAVE_API_KEY:-}
    TAVILY_API_KEY: ${TAVILY_API_KEY:-}
    EXA_API_KEY: ${EXA_API_KEY:-}
    SEARXNG_URL: ${SEARXNG_URL:-}
    FIRECRAWL_API_KEY: ${FIRECRAWL_API_KEY:-}
    # In .env, but not for the gateway to know.
    GARAGE_RPC_SECRET: ""
    GARAGE_ADMIN_TOKEN: ""
  volumes:
    - ./deploy/capgate.toml:/etc/capgate.toml:ro
    - home:/home/capgate  # the root is read-only, and models are cached here
  depends_on:
    migrate: {condition: service_completed_successfully}
    garage-setup: {condition: service_completed_successfully}
    valkey: {condition: service_healthy}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"]
    interval: 10s
    timeout: 10s
    start_period: 30s

services:
  serve:
    <<: *gateway
    command: [serve, --host, 0.0.0.0]
    ports: ["${API_HOST:-127.0.0.1}:${API_PORT:-8000}:8000"]

  worker:
    <<: *gateway
    command: [worker]

  migrate:
    <<: *image
    command: [migrate]
    environment: *database
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: capgate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP: while it initialises, a temporary server answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, capgate]
      interval: 2s
      start_period: 60s

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    # Nothing is saved: all that it holds is rebuilt from Postgres.
    command: [valkey-server, --save, "", --requirepass, "${VALKEY_PASSWORD:?run deploy/make-env}"]
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?run deploy/make-env}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 2s
      start_period: 30s

  garage:
    image: dxflrs/garage:v2.2.0
    restart: unless-stopped
    environment:
      GARAGE_RPC_SECRET: ${GARAGE_RPC_SECRET:?run deploy/make-env}
      GARAGE_ADMIN_TOKEN: ${GARAGE_ADMIN_TOKEN:?run deploy/make-env}
      RUST_LOG: warn
    volumes: ["./deploy/garage.toml:/etc/garage.toml:ro", "garage:/var/lib/garage"]
    healthcheck:
      test: [CMD, /garage, status]
      interval: 5s
      start_period: 30s

  garage-setup:
    <<: *image
    entrypoint: [python, /setup_garage.py]
    environment:
      <<: *bucket
      GARAGE_ADMIN_URL: http://garage:3903
      GARAGE_ADMIN_TOKEN: ${GARAGE_ADMIN_TOKEN:?run deploy/make-env}
    volumes: ["./deploy/setup_garage.py:/setup_garage.py:ro"]
    depends_on:
      garage: {condition: service_healthy}

volumes:
  postgres:
  garage:
  home:
