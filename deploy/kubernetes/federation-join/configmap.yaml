# Settings of federation-join; see docs/federation-join.md. Restart the Deployment after a change.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fleetport-federation-join
  namespace: neuvector
data:
  CTRL_API_SERVICE: neuvector-svc-controller.neuvector:10443
  # See the volume controller-certificate in deployment.yaml.
  CTRL_CERT_FILE: /run/neuvector/controller.pem
  # The Secret is mounted here, so that a change to it needs no restart.
  CREDENTIALS_DIR: /run/credentials
  EXPORTER_PORT: '8068'
  ENFORCER_STATS: 'true'
  # Set this to 'false' to export metrics only.
  ENABLE_FED_JOIN: 'true'
  PAAS_STORE_ID: s1042b
  # This cluster's controller as the primary reaches it, which is from outside this cluster.
  JOINT_REST_SERVER: store.example.com
  JOINT_REST_PORT: '10443'
  # Left empty, the primary's address comes from the token.
  MASTER_CLUSTER_ADDRESS: ''
  MASTER_CLUSTER_PORT: ''
  MAX_JOIN_RETRIES: '10'
  # After a failed join or a reinstall of NeuVector, another join starts within this time. Never after a kick.
  REJOIN_INTERVAL: 15m
