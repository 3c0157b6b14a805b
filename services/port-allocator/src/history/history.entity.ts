import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { BIGINT, JSON_TEXT, TEXT } from '#libs/store/columns';
import { HISTORY, type Tenure } from './history.js';
import { JOURNAL, type Journal, REMOVALS } from './journal.js';

@Entity('history')
export class TenureEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) binding!: string;
  @Column(TEXT) uid!: string;
  @Column(TEXT) owner!: string;
  @Column(TEXT) pool!: string;
  @Column(TEXT) item!: string;
  @Column(TEXT) protocol!: Tenure['protocol'];
  @Column(TEXT) targetAddress!: string | null;
  @Column(BIGINT) port!: number;
  @Column(BIGINT) lastPort!: number;
  @Column(BIGINT) fromMs!: number;
  @Column(BIGINT) untilMs!: number | null;
}

@Entity('removals')
export class RemovalEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) uid!: string;
  @Column(BIGINT) revision!: number;
}

@Entity('journal')
export class JournalEntity {
  @PrimaryColumn('text') id!: string;
  @Column(JSON_TEXT) runs!: Journal['runs'];
  @Column(BIGINT) resendBefore!: number;
  @Column(BIGINT) trimmedThrough!: number;
  @Column(BIGINT) historyFromMs!: number;
}

export const HISTORY_MAPPINGS = [
  mapTable(HISTORY, TenureEntity),
  mapTable(REMOVALS, RemovalEntity),
  mapTable(JOURNAL, JournalEntity),
];
