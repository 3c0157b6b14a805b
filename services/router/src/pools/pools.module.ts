import { Module } from '@nestjs/common';
import { HaproxyModule } from '../haproxy/haproxy.module.js';
import { AllocatorLink } from './allocator-link.js';
import { BindingMetrics } from './binding-metrics.js';
import { Lease } from './lease.js';
import { Netfilter } from './netfilter.js';
import { PoolMetrics } from './pool-metrics.js';
import { PoolPorts } from './pool-ports.js';
import { Snapshot } from './snapshot.js';
import { TcpForwarder } from './tcp-forwarder.js';
import { ListenerLimits, TcpListeners } from './tcp-listeners.js';
import { UdpForwarder } from './udp-forwarder.js';

/** Forwards the ports of port-allocator's pools: TCP through HAProxy, and UDP through nftables. */
@Module({
  imports: [HaproxyModule],
  providers: [
    AllocatorLink,
    BindingMetrics,
    Lease,
    ListenerLimits,
    Netfilter,
    PoolMetrics,
    PoolPorts,
    Snapshot,
    TcpForwarder,
    TcpListeners,
    UdpForwarder,
  ],
  exports: [TcpForwarder],
})
export class PoolsModule {}
