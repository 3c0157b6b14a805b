/**
 * Every metric family that a collection can hold, with its help text. The nv_ names match NeuVector's own exporter.
 */
export const FAMILIES = {
  nv_summary_services: 'Services.',
  nv_summary_policy: 'Policy rules.',
  nv_summary_runningWorkloads: 'Running workloads.',
  nv_summary_totalWorkloads: 'Workloads.',
  nv_summary_pods: 'Running pods.',
  nv_summary_hosts: 'Hosts.',
  nv_summary_controllers: 'Controllers.',
  nv_summary_enforcers: 'Enforcers.',
  nv_summary_disconnectedEnforcers: 'Disconnected enforcers.',
  nv_summary_cvedbVersion: 'Version of the CVE database; 1 without one.',
  nv_summary_cvedbTime: 'When the CVE database was made, in milliseconds since the epoch; 0 without one.',
  nv_conversation_bytes: "A conversation's bytes so far, repeated for each of its ports.",
  fleetport_neuvector_conversation_bytes: "A conversation's bytes so far, over all its ports.",
  nv_enforcer_cpu: 'CPU use of an enforcer, as a fraction.',
  nv_enforcer_memory: 'Memory use of an enforcer, in bytes.',
  nv_controller_cpu: 'CPU use of a controller, as a fraction.',
  nv_controller_memory: 'Memory use of a controller, in bytes.',
  nv_host_memory: 'Memory of a host, in bytes.',
  nv_admission_allowed: 'Admission requests allowed so far.',
  nv_admission_denied: 'Admission requests denied so far.',
  nv_image_vulnerabilityCritical: 'Critical findings in an image.',
  nv_image_vulnerabilityHigh: 'High findings in an image.',
  nv_image_vulnerabilityMedium: 'Medium findings in an image.',
  nv_platform_vulnerabilityCritical: 'Critical findings in the platform.',
  nv_platform_vulnerabilityHigh: 'High findings in the platform.',
  nv_platform_vulnerabilityMedium: 'Medium findings in the platform.',
  nv_container_vulnerabilityCritical: "The most critical findings in any of a service's containers.",
  nv_container_vulnerabilityHigh: "The most high findings in any of a service's containers.",
  nv_container_vulnerabilityMedium: "The most medium findings in any of a service's containers.",
  nv_log_events:
    'When each of the newest threats, incidents and violations was reported, in milliseconds since the epoch.',
  nv_fed_master: 'On a primary, 1 for each member that is synced.',
  nv_fed_worker:
    'On any other cluster, 1 if it has the managed role and is not kicked, even when disconnected.',
  fleetport_neuvector_federation_link_up:
    'On a managed cluster, 0 if it is disconnected from its primary, kicked or gone, else 1.',
  fleetport_federation_store_connected:
    'On the primary, 1 for each expected store that is connected, and 0 for each that is disconnected or missing.',
  fleetport_neuvector_up: '1 if the controller gave any answer to this collection that could be used.',
  fleetport_neuvector_source_up: '1 if a source was read in full.',
  fleetport_neuvector_source_duration_seconds: 'How long a source took to read.',
} as const;

export type Family = keyof typeof FAMILIES;
