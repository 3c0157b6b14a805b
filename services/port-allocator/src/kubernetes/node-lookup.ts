import { isIP } from 'node:net';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Kube, type KubeObject, type Resource } from '#libs/kube';
import { NodeAddresses } from '../drivers/router/node-addresses.js';

interface Node extends KubeObject {
  status?: { addresses?: { type: string; address: string }[] };
}

const NODES: Resource<Node> = { apiVersion: 'v1', kind: 'Node', plural: 'nodes', namespaced: false };

@Injectable()
export class NodeLookup implements OnModuleInit {
  constructor(
    private readonly kube: Kube,
    private readonly addresses: NodeAddresses,
  ) {}

  onModuleInit(): void {
    this.addresses.lookUp = async (name, ipVersion, signal) => {
      const node = await this.kube.client.get(NODES, { name }, { signal });
      const external = node?.status?.addresses?.find(
        ({ type, address }) => type === 'ExternalIP' && isIP(address) === ipVersion,
      );
      return external?.address ?? '';
    };
  }
}
