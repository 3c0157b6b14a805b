// How the allocator is reached, and where the ports of pools listen.
import { parseAdvertisedAddress, parseIp } from '#libs/addresses';
import { formatAddress, oneOf, parseAddress, setting, toggle } from '#libs/service';
import { fileSetting, nameSetting } from './values.js';

export const poolSettings = {
  allocator: setting({
    description: 'The gRPC address of port-allocator. With it, the router serves the pools on router:NAME.',
    placeholder: 'ADDR',
    parse: (text) => formatAddress(parseAddress(text)),
  }),
  allocatorTokenFile: fileSetting(
    'A file with a read-write token of the allocator. It is read for every call.',
  ),
  allocatorTls: toggle({
    description: "Calls the allocator over TLS, trusting the system's authorities. The next four imply it.",
  }),
  allocatorCaFile: fileSetting(
    "The authority that signed the allocator's certificate, in PEM. It is read for every connection.",
  ),
  allocatorCertFile: fileSetting(
    'A client certificate, for mutual TLS with the allocator. It is read for every connection.',
  ),
  allocatorKeyFile: fileSetting('The key of --allocator-cert-file.'),
  allocatorServerName: nameSetting("The name in the allocator's certificate, where it is not the address's."),
  bindAddress: setting({
    description: 'Where the ports of pools listen.',
    placeholder: 'IP',
    parse: parseIp,
    default: '127.0.0.1',
  }),
  advertiseAddress: setting({
    description:
      'The IP or DNS name that pods are told. Default: --bind-address, unless that is 0.0.0.0 or ::.',
    placeholder: 'ADDRESS',
    parse: parseAdvertisedAddress,
  }),
  node: nameSetting('The Kubernetes node on whose network the router runs, if it does.'),
  advertiseNode: toggle({
    description: 'Pods are told the ExternalIP of --node, which the allocator looks up.',
  }),
  bindingMetrics: toggle({
    description: "Reports each binding's bytes and sessions, in four series for each protocol.",
  }),
  udpMode: setting({
    description:
      'How UDP is forwarded: masquerade, keep-client-address (replies must pass this router), or off.',
    placeholder: 'MODE',
    parse: oneOf(['masquerade', 'keep-client-address', 'off']),
    default: 'masquerade',
  }),
};
