import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { BIGINT, JSON_TEXT, TEXT } from '#libs/store/columns';
import type { Slot } from './slot.js';
import { SLOTS } from './slots.js';

@Entity('slots')
export class SlotEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) holder!: string | null;
  /** The slot's `rank`. */
  @Column(BIGINT) turn!: number | null;
  @Column(JSON_TEXT) vacancy!: Slot['vacancy'];
}

export const SLOTS_MAPPING = mapTable(SLOTS, SlotEntity, {
  ownerColumn: 'holder',
  converter: {
    toEntity: ({ id, holder, rank, vacancy }) => ({ id, holder, turn: rank, vacancy }),
    toRow: ({ id, holder, turn, vacancy }) => ({ id, holder, rank: turn, vacancy }),
  },
});
