# federation-join beside a NeuVector controller; see docs/federation-join.md. The variables come from your shell, or
# from a file named .env beside this one, which is the place for the credentials.
name: fleetport
services:
  federation-join:
    image: fleetport/federation-join:0.1.0
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: federation-join
    environment:
      CTRL_API_SERVICE: ${CTRL_API_SERVICE:?set it to the HOST:PORT of the NeuVector controller}
      CTRL_API_KEY: ${CTRL_API_KEY:-}
      CTRL_USERNAME: ${CTRL_USERNAME:-}
      CTRL_PASSWORD: ${CTRL_PASSWORD:-}
      # A file's path is inside the container, so mount the file too.
      CREDENTIALS_DIR: ${CREDENTIALS_DIR:-}
      CTRL_PASSWORD_FILE: ${CTRL_PASSWORD_FILE:-}
      CTRL_API_KEY_FILE: ${CTRL_API_KEY_FILE:-}
      JOIN_PASSWORD_FILE: ${JOIN_PASSWORD_FILE:-}
      JOIN_API_KEY_FILE: ${JOIN_API_KEY_FILE:-}
      JOIN_TOKEN_FILE: ${JOIN_TOKEN_FILE:-}
      EXPECTED_STORES_FILE: ${EXPECTED_STORES_FILE:-}
      CTRL_CA_FILE: ${CTRL_CA_FILE:-}
      CTRL_CERT_FILE: ${CTRL_CERT_FILE:-}
      CTRL_TLS_SERVER_NAME: ${CTRL_TLS_SERVER_NAME:-}
      CTRL_TLS_INSECURE: ${CTRL_TLS_INSECURE:-}
      EXPORTER_PORT: '8068'
      EXPORTER_METRICS: ${EXPORTER_METRICS:-}
      ENFORCER_STATS: ${ENFORCER_STATS:-}
      ENABLE_FED_JOIN: ${ENABLE_FED_JOIN:-false}
      PAAS_STORE_ID: ${PAAS_STORE_ID:-}
      JOIN_TOKEN: ${JOIN_TOKEN:-}
      JOIN_TOKEN_URL: ${JOIN_TOKEN_URL:-}
      JOIN_TOKEN_URL_CA_FILE: ${JOIN_TOKEN_URL_CA_FILE:-}
      JOIN_TOKEN_URL_INSECURE: ${JOIN_TOKEN_URL_INSECURE:-}
      JOIN_API_KEY: ${JOIN_API_KEY:-}
      JOIN_USERNAME: ${JOIN_USERNAME:-}
      JOIN_PASSWORD: ${JOIN_PASSWORD:-}
      MASTER_CLUSTER_ADDRESS: ${MASTER_CLUSTER_ADDRESS:-}
      MASTER_CLUSTER_ADDRESS_TEMPLATE: ${MASTER_CLUSTER_ADDRESS_TEMPLATE:-}
      MASTER_CLUSTER_PORT: ${MASTER_CLUSTER_PORT:-}
      JOINT_REST_SERVER: ${JOINT_REST_SERVER:-}
      JOINT_REST_PORT: ${JOINT_REST_PORT:-10443}
      MAX_JOIN_RETRIES: ${MAX_JOIN_RETRIES:-10}
      REJOIN_INTERVAL: ${REJOIN_INTERVAL:-15m}
    ports:
      - '8068:8068'
    volumes:
      - data:/var/lib/fleetport
    healthcheck:
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:8068/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    restart: unless-stopped
volumes:
  data:
