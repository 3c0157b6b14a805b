import { Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { INSTALLATION_IDS } from './installation.js';

@Entity('installation_ids')
export class InstallationIdEntity {
  @PrimaryColumn('text') id!: string;
}

export const INSTALLATION_IDS_MAPPING = mapTable(INSTALLATION_IDS, InstallationIdEntity);
