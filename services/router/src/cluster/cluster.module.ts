import { Module } from '@nestjs/common';
import { KubeModule } from '#libs/kube';
import { HaproxyModule } from '../haproxy/haproxy.module.js';
import { RevocationLists } from '../revocation/revocation-lists.js';
import { CLUSTER_ROUTES } from '../routes/route-table.js';
import { ClusterCaches } from './caches.js';
import { ClusterRoutes } from './cluster-routes.js';
import { HostDates } from './host-dates.js';
import { IngressStatus } from './ingress-status.js';
import { LastRun } from './last-run.js';
import { RouteFeed } from './route-feed.js';
import { SavedRoutes } from './saved-routes.js';
import { Secrets } from './secrets.js';
import { StaleStatus } from './stale-status.js';
import { StatusWriter } from './status-writer.js';

/** Watches a cluster's Routes and Ingresses, with their endpoints and Secrets, and writes their status. */
@Module({
  imports: [KubeModule, HaproxyModule],
  providers: [
    ClusterCaches,
    HostDates,
    IngressStatus,
    LastRun,
    RevocationLists,
    RouteFeed,
    SavedRoutes,
    Secrets,
    StaleStatus,
    StatusWriter,
    { provide: CLUSTER_ROUTES, useClass: ClusterRoutes },
  ],
  exports: [CLUSTER_ROUTES],
})
export class ClusterModule {}
