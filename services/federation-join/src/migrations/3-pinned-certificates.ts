import { type MigrationInterface, type QueryRunner, Table } from 'typeorm';

export class PinnedCertificates implements MigrationInterface {
  readonly name = 'PinnedCertificates0000000000003';

  async up(queryRunner: QueryRunner): Promise<void> {
    await queryRunner.createTable(
      new Table({
        name: 'federation_certificates',
        columns: [
          { name: 'id', type: 'text', isPrimary: true },
          { name: 'fingerprint', type: 'text', isNullable: true },
        ],
      }),
    );
  }

  async down(queryRunner: QueryRunner): Promise<void> {
    await queryRunner.dropTable('federation_certificates');
  }
}
