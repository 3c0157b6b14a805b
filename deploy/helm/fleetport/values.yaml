# docs/kubernetes.md explains these. Each service and the router also take:
#   settings          variables, as NAME: VALUE, kept in a ConfigMap
#   existingSecret    a Secret whose keys become variables, for credentials
#   args, env, volumes, volumeMounts, nodeSelector, tolerations, affinity, topologySpreadConstraints,
#   priorityClassName, terminationGracePeriodSeconds, podLabels, podAnnotations, serviceAccountAnnotations
#   image             { repository, tag, digest }, in place of the common one
#   persistence       { size, storageClass, existingClaim }, for SQLite; the router has none

image:
  # Images are PREFIX/NAME:TAG.
  prefix: fleetport
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# PostgreSQL. With neither url nor existingSecret, each service keeps SQLite on a volume, and has one replica.
database:
  url: ''
  existingSecret: ''
  existingSecretKey: url

federationJoin:
  enabled: true
  replicas: 1
  # Such as CTRL_API_SERVICE, without which the service is idle.
  settings: {}
  # It is mounted too, so that changed credentials need no restart.
  existingSecret: ''
  # The Secret with the controller's certificate, in this namespace. Without it, the certificate seen first is trusted.
  controllerCertificate: { secret: neuvector-controller-secret, key: ssl-cert.pem }
  # After a failed join or a reinstall of NeuVector, another join starts within this time. Empty means never.
  rejoinInterval: 15m
  # Beside the primary: the IDs of the stores that should be members.
  expectedStores: []
  persistence: { size: 1Gi }
  resources:
    requests: { cpu: 50m, memory: 160Mi }
    limits: { memory: 1Gi }

portAllocator:
  enabled: true
  replicas: 1
  # Serves this cluster's PortPools and pods. With false, it has gRPC only, and no role, CRD or webhook.
  inCluster: true
  # Turn these off while BCS's controller still admits pods.
  webhooks: true
  settings: {}
  existingSecret: ''
  persistence: { size: 2Gi }
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

policyDetector:
  enabled: true
  replicas: 1
  # With neither karmada.kubeconfigSecret nor inCluster, it keeps policies in its database.
  karmada:
    kubeconfigSecret: ''
    kubeconfigKey: kubeconfig
    # Where Karmada's API server reaches the webhook, as HOST or HOST:PORT. Default: the name of the Service NAME-webhook.
    webhookAddress: ''
  # Works on the cluster that it runs in.
  inCluster: false
  # With inCluster: its role lets "fleetport apply" and "fleetport delete" make and remove objects of any kind.
  allowApply: false
  # With a cluster: companion beside Karmada's controller, or standalone in its place.
  mode: companion
  # A Secret with the key servers.yaml for --metric-servers. Its other keys are files beside that one.
  metricServersSecret: ''
  settings: {}
  existingSecret: ''
  persistence: { size: 2Gi }
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

metricsGateway:
  enabled: true
  replicas: 1
  # Targets beside this release's own, as in the gateway's config file.
  targets: []
  # Lets the gateway list pods, Services and EndpointSlices. Unless a job below has kubernetes_sd_configs, it then reads
  # whatever has the annotation prometheus.io/scrape.
  inCluster: false
  # Jobs, as in scrape_configs of the gateway's config file.
  scrapeConfigs: []
  # A Secret whose "key" encrypts stored targets' credentials. Default: a key that is made once.
  credentialsKeySecret: ''
  settings: {}
  existingSecret: ''
  persistence: { size: 1Gi }
  resources:
    requests: { cpu: 100m, memory: 192Mi }
    limits: { memory: 1Gi }

router:
  enabled: false
  replicas: 1
  # Its name in Routes' status, and in the load balancer ID router:NAME.
  name: public
  # Clients reach pool ports at the node's address. Without it, they must be able to reach the pod's.
  hostNetwork: true
  routes:
    enabled: true
    # A port below 1024 makes the router run as root, with NET_BIND_SERVICE.
    httpPort: 8080
    httpsPort: 8443
    # A TLS Secret for the Routes that have no certificate.
    defaultCertificateSecret: ''
    # The IngressClass that the router serves. Its default name is that of the release's other objects, such as fleetport.
    ingressClass: { create: true, name: '', default: false }
    # Lets the router read every Secret. Otherwise each namespace grants it those of its Ingresses and Routes.
    readAllSecrets: false
    # Gives the roles admin, edit and view their access to Routes. Left out on OpenShift, like the next.
    tenantRoles: true
    # Choosing a Route's host needs the right to create routes/custom-host, and changing it needs the right to update that.
    hostPolicy: true
    # It has ports 80 and 443.
    service: { type: ClusterIP, annotations: {} }
  # Pools are served when this release has port-allocator, or when allocator.address names another's.
  pools:
    enabled: true
    # What pods are told. Default: each router's own address.
    advertiseAddress: ''
    # Pods are told the ExternalIP of each router's node instead. It needs hostNetwork.
    advertiseNode: false
    # masquerade and keep-client-address make the router run as root, with NET_ADMIN.
    udpMode: 'off'
    allocator:
      address: ''
      # A Secret with a router's token of that allocator as "token".
      tokenSecret: ''
      # A Secret with "ca.crt", if that allocator speaks TLS.
      caSecret: ''
  # After SIGTERM the router serves Routes for 45 s, and open connections then get this grace.
  # NODE_OPTIONS caps the agent's heap, or its garbage would grow to half of the memory limit. Raise the two together.
  settings: { FLEETPORT_SHUTDOWN_GRACE: 30s, NODE_OPTIONS: --max-old-space-size=1024 }
  terminationGracePeriodSeconds: 90
  existingSecret: ''
  resources:
    requests: { cpu: 200m, memory: 256Mi }
    # It has room for the agent and three HAProxy processes at the default limits. See Memory in docs/router.md.
    limits: { memory: 4Gi }

auth:
  # More callers, each given a token. For example: matchmaker: { role: read-write, services: [port-allocator], namespaces: [games] }
  clients: {}
  # A Secret to use in place of the generated tokens.
  existingSecret: ''
  # HTTP pages need a token too.
  http: true
  # The secret from which the tokens in the webhooks' paths are derived: 16 or more lower-case letters and digits. Default: one that is made once.
  webhookToken: ''

tls:
  # Whether gRPC and HTTP speak TLS. Webhooks always do.
  grpc: true
  http: true
  certManager:
    enabled: false
    # An issuer that fills in ca.crt, as { name, kind }. Default: an authority of the release's own.
    issuerRef: {}

crds:
  # Installs those that the enabled services need and the cluster lacks. They are never deleted.
  install: true

disruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Who may reach gRPC and HTTP, as NetworkPolicy peers. The gateway and the router always reach what they need.
  clients:
    - podSelector: {}
  # Who else may reach HTTP.
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }

monitoring:
  serviceMonitor: { enabled: false, labels: {}, interval: 30s, scrapeTimeout: 15s }
  # A PrometheusRule.
  alerts: { enabled: false, labels: {} }
  # ConfigMaps, with the label that Grafana's sidecar looks for.
  dashboards: { enabled: true, labels: { grafana_dashboard: '1' }, annotations: {} }

# Listens on :: in place of 0.0.0.0.
ipv6: false
