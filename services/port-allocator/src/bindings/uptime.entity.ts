import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { BIGINT } from '#libs/store/columns';
import { UPTIME } from './uptime.js';

@Entity('uptime')
export class UptimeEntity {
  @PrimaryColumn('text') id!: string;
  @Column(BIGINT) aliveAtMs!: number | null;
  @Column(BIGINT) downMs!: number;
}

export const UPTIME_MAPPING = mapTable(UPTIME, UptimeEntity);
