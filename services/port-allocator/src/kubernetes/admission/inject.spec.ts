import { expect, it } from '@jest/globals';
import { aPod } from '../../testing/pods.js';
import { inject } from './inject.js';

it("gives each address with its port, and IPv6 in brackets, beside BCS's variable", () => {
  const poolItemLoadBalancers = [
    { ips: ['192.0.2.1', '2001:db8::1'] },
    { ips: [], dnsName: 'edge.example.com' },
  ];
  const entry = {
    poolItemLoadBalancers,
    protocol: 'UDP',
    rsStartPort: 8000,
    startPort: 20_000,
    endPort: 20_003,
  };
  const copied = inject(aPod({ name: 'a' }, ''), [{ ...entry, protocol: 'TCP' }], 'token', false);
  expect(inject(copied, [entry], 'token', false).spec.containers[0].env).toEqual([
    {
      name: 'BCS_PORTPOOL_PORT_VIPLIST_UDP_8000',
      value: '192.0.2.1,2001:db8::1,edge.example.com:20000-20003',
    },
    {
      name: 'FLEETPORT_PUBLIC_ADDRESSES_UDP_8000',
      value: '192.0.2.1:20000,[2001:db8::1]:20000,edge.example.com:20000',
    },
    { name: 'FLEETPORT_PUBLIC_PORT_UDP_8000', value: '20000' },
  ]);
});
