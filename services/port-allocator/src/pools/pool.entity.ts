import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { BIGINT, BOOLEAN, JSON_TEXT, TEXT } from '#libs/store/columns';
import { type Pool, POOLS } from './pool.js';

@Entity('pools')
export class PoolEntity {
  @PrimaryColumn('text') id!: string;
  @Column(JSON_TEXT) items!: Pool['items'];
  @Column(TEXT) policy!: Pool['policy'];
  @Column(JSON_TEXT) attribute!: Pool['attribute'];
  @Column(JSON_TEXT) allowedNamespaces!: Pool['allowedNamespaces'];
  @Column(JSON_TEXT) labels!: Pool['labels'];
  @Column(JSON_TEXT) excludedPorts!: Pool['excludedPorts'] | null;
  @Column(JSON_TEXT) quotas!: Pool['quotas'] | null;
  @Column(TEXT) proxyProtocol!: Pool['proxyProtocol'];
  @Column(JSON_TEXT) serviceTemplate!: Pool['serviceTemplate'];
  @Column(BOOLEAN) adopt!: boolean;
  @Column(TEXT) origin!: Pool['origin'];
  @Column(BIGINT) createdAtMs!: number;
}

export const POOLS_MAPPING = mapTable(POOLS, PoolEntity, {
  converter: {
    toEntity: (pool) => pool,
    toRow: ({ excludedPorts, quotas, ...others }) => ({
      ...others,
      excludedPorts: excludedPorts ?? [],
      quotas: quotas ?? {},
    }),
  },
});
