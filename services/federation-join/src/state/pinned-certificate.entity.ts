import { Column, Entity, PrimaryColumn } from 'typeorm';
import { mapTable } from '#libs/store';
import { TEXT } from '#libs/store/columns';
import { pinnedCertificates } from '../neuvector/pinned-certificate.js';

@Entity('certificates')
export class PinnedCertificateEntity {
  @PrimaryColumn('text') id!: string;
  @Column(TEXT) fingerprint!: string;
}

export const CERTIFICATES_MAPPING = mapTable(pinnedCertificates, PinnedCertificateEntity);
