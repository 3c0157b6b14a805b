import { Injectable } from '@nestjs/common';
import { FleetError } from '#libs/service';

/** Finds a node's external address for its agent, so that an agent at the cluster's edge needs no right to read nodes. */
@Injectable()
export class NodeAddresses {
  /** Set if the allocator has a cluster. It gives an empty address for a node that has none of that IP version. */
  lookUp: (node: string, ipVersion: number, signal: AbortSignal) => Promise<string> = () => {
    const message =
      'The allocator has no cluster in which to look up the node. Give the router --advertise-address instead.';
    return Promise.reject(new FleetError('FAILED_PRECONDITION', 'NO_CLUSTER', message));
  };
}
