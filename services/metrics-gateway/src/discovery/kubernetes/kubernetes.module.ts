import { Global, Module } from '@nestjs/common';
import { KubeModule } from '#libs/kube';
import { ClusterGroups } from '../cluster-groups.js';
import { ClusterWatcher } from './cluster-watcher.js';

/** Lets discovery find targets in a cluster. It is imported only with --kubeconfig or --in-cluster. */
@Global()
@Module({
  imports: [KubeModule],
  providers: [{ provide: ClusterGroups, useClass: ClusterWatcher }],
  exports: [ClusterGroups],
})
export class KubernetesModule {}
