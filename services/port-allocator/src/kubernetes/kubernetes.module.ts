import { Module } from '@nestjs/common';
import { KubeModule } from '#libs/kube';
import { DriversModule } from '../drivers/drivers.module.js';
import { AdmissionModule } from './admission/admission.module.js';
import { AdoptionModule } from './adoption/adoption.module.js';
import { ClusterLeader } from './cluster-leader.js';
import { NodeLookup } from './node-lookup.js';
import { SyncModule } from './sync/sync.module.js';

/** Every replica serves the webhooks. The leader adopts what the cluster has, and then runs the loops. */
@Module({
  imports: [KubeModule, AdmissionModule, AdoptionModule, SyncModule, DriversModule],
  providers: [ClusterLeader, NodeLookup],
})
export class KubernetesModule {}
