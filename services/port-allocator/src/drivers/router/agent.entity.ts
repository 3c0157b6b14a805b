import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { BIGINT, BOOLEAN, JSON_TEXT, TEXT } from '#libs/store/columns';
import { type Agent, AGENTS, NO_REPORT, type Router, ROUTERS } from './agents.js';

@Entity('router_agents')
export class AgentEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) router!: string;
  @Column(TEXT) instance!: string;
  @Column(TEXT) address!: string;
  @Column(TEXT) udpProblem!: string;
  @Column(TEXT) connection!: string;
  @Column(BIGINT) beats!: number;
  @Column(TEXT) round!: string;
  @Column(JSON_TEXT) failures!: Agent['failures'];
  @Column(TEXT) bindAddress!: string | null;
  @Column(TEXT) network!: string | null;
  @Column(TEXT) node!: string | null;
  @Column(TEXT) mode!: Agent['mode'] | null;
  @Column(JSON_TEXT) report!: Agent['report'] | null;
  @Column(JSON_TEXT) absence!: Agent['absence'];
  @Column(JSON_TEXT) stalePorts!: Agent['stalePorts'];
  @Column(BIGINT) leaseMs!: number | null;
}

export const AGENTS_MAPPING = mapTable(AGENTS, AgentEntity, {
  converter: {
    toEntity: (agent) => agent,
    toRow: ({ bindAddress, network, node, mode, report, leaseMs, ...others }) => ({
      ...others,
      bindAddress: bindAddress ?? '',
      network: network ?? '',
      node: node ?? '',
      mode: mode ?? 'serving',
      report: report ?? NO_REPORT,
      leaseMs: leaseMs ?? 0,
    }),
  },
});

@Entity('routers')
export class RouterEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) round!: string;
  @Column(BOOLEAN) repair!: boolean;
  @Column(JSON_TEXT) lastAgent!: Router['lastAgent'];
}

export const ROUTERS_MAPPING = mapTable(ROUTERS, RouterEntity);
