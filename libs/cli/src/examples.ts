// The examples that end each command's help. A command whose help needs sentences has them beside its own code.
import type { Command } from 'commander';

const EXAMPLES: Readonly<Record<string, readonly string[]>> = {
  allocate: [
    'fleetport allocate web --pool demo --target 127.0.0.1:8000',
    'fleetport allocate game-0 --pool demo --port 7777/udp --port 8080 --target 10.0.0.7 --keep 5m',
    'fleetport allocate game-1 --port edge:7777/tcp_udp --ttl 1m',
  ],
  apply: [
    'fleetport apply -f pool.yaml -f policies/',
    'fleetport apply -R -f manifests/ --dry-run',
    'helm template ./chart | fleetport apply -n games -f -',
  ],
  delete: ['fleetport delete -f pool.yaml', 'fleetport delete pool edge -n games --dry-run'],
  explain: ['fleetport explain deployment nginx', 'fleetport explain secret/tls -n shop -o json'],
  get: [
    'fleetport get pools',
    'fleetport get bindings -n games -l map=dust --watch',
    'fleetport get history --port 20017 --at 1h',
  ],
  join: [
    'fleetport join                             where the join stands',
    'fleetport join status --watch              follow it',
    'fleetport join start --wait                join now, and wait for the result',
    'fleetport join start --join-token-file F   join with the fresh token in the file F',
    'fleetport join leave --dry-run             see what leaving would end',
    'fleetport join stores                      on the primary: the stores that are missing or disconnected',
  ],
  'join leave': ['fleetport join leave --dry-run'],
  'join retry-login': ['fleetport join retry-login'],
  'join start': ['fleetport join start --wait'],
  'join status': ['fleetport join status --refresh'],
  'join stores': ['fleetport join stores --all'],
  'join trust-certificate': ['fleetport join trust-certificate "$FINGERPRINT"'],
  reconcile: [
    'fleetport reconcile secrets -l app=nginx',
    'fleetport reconcile all -l user=ucs',
    'fleetport reconcile all -l clusterpropagationpolicy.karmada.io/name=global --dry-run',
    'fleetport reconcile deployment web -n shop',
  ],
  release: ['fleetport release web', 'fleetport release game-0 game-1 -n games --skip-keep'],
  renew: ['fleetport renew game-1 --uid "$UID_OF_BINDING" --ttl 1m'],
  'rollout approve': ['fleetport rollout approve web -n shop --step 2'],
  'rollout history': ['fleetport rollout history web -n shop --number 3'],
  'rollout pause': ['fleetport rollout pause web -n shop'],
  'rollout report': ['fleetport rollout report web -n shop --batch 1 --healthy'],
  'rollout resume': ['fleetport rollout resume web -n shop --watch'],
  'rollout revert': ['fleetport rollout revert web -n shop --to 3 --dry-run'],
  'rollout skip': ['fleetport rollout skip deployment/cart -n shop'],
  'rollout start': [
    'fleetport rollout start -f global.yaml --on-edit',
    'fleetport rollout start -f global.yaml --batch 10% --watch',
    'fleetport rollout start -f global.yaml --batch 50 --order-by label:wave --undo-on-failure',
    'fleetport rollout start -f global.yaml --plan careful',
  ],
  'rollout status': ['fleetport rollout status web -n shop --watch'],
  'rollout undo': ['fleetport rollout undo web -n shop --watch'],
  'router cordon': ['fleetport router cordon 203.0.113.7'],
  'router drain': ['fleetport router drain 203.0.113.7 --wait 2h'],
  'router template': ['fleetport router template > my-template.eta'],
  'router uncordon': ['fleetport router uncordon 203.0.113.7'],
  serve: ['fleetport serve port-allocator --data-dir /var/lib/fleetport'],
  'set-target': ['fleetport set-target game-1 10.0.0.8'],
  update: ['fleetport update game-1 --label phase=playing --close'],
};

const GLOBAL_FLAGS =
  '"fleetport --help" lists the flags that every command has: -o, addresses, tokens and TLS.';

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}`.trim() : '';
}

/** What follows a subcommand's own options. */
export function helpFooterOf(command: Command): string {
  if (!command.parent) return '';
  const lines = EXAMPLES[pathOf(command)] ?? [];
  const examples =
    lines.length === 0
      ? []
      : ['', lines.length === 1 ? 'Example:' : 'Examples:', ...lines.map((line) => `  ${line}`)];
  return [...examples, '', GLOBAL_FLAGS].join('\n');
}
