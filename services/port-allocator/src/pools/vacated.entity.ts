import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { JSON_TEXT } from '#libs/store/columns';
import { VACATED, type Vacated } from './vacated.js';

@Entity('vacated')
export class VacatedEntity {
  @PrimaryColumn('text') id!: string;
  @Column(JSON_TEXT) slots!: Vacated['slots'];
}

export const VACATED_MAPPING = mapTable(VACATED, VacatedEntity);
