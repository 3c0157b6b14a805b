# It carries the count of failed logins, a leave and the controller's certificate from one Pod to the next. Without it,
# a few new Pods with a wrong password would lock the NeuVector account.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fleetport-federation-join
  namespace: neuvector
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 1Gi }
