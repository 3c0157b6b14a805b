import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { BIGINT, BOOLEAN, TEXT } from '#libs/store/columns';
import { type JoinRecord, joins } from '../join/join-record.js';

@Entity('joins')
export class JoinRecordEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) clusterName!: string;
  @Column(TEXT) lastChange!: JoinRecord['lastChange'];
  @Column(BIGINT) changedAtMs!: number;
  @Column(TEXT) memberName!: string;
  @Column(BOOLEAN) kicked!: boolean;
}

export const JOINS_MAPPING = mapTable(joins, JoinRecordEntity);
