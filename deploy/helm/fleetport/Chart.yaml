apiVersion: v2
name: fleetport
description: Port pools, safe propagation policies, NeuVector federation and one Prometheus scrape, each able to run alone
type: application
version: 0.1.0
appVersion: 0.1.0
