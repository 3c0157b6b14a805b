import { type MigrationInterface, type QueryRunner, Table, TableColumn } from 'typeorm';

export class CertificatesAndKicks implements MigrationInterface {
  readonly name = 'CertificatesAndKicks0000000000003';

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
    await queryRunner.addColumns('federation_joins', [
      new TableColumn({ name: 'member_name', type: 'text', isNullable: true }),
      new TableColumn({ name: 'kicked', type: 'boolean', isNullable: true }),
    ]);
    await queryRunner.query(
      "UPDATE federation_joins SET kicked = FALSE, member_name = CASE WHEN last_change = 'joined' THEN cluster_name ELSE '' END",
    );
  }

  async down(queryRunner: QueryRunner): Promise<void> {
    await queryRunner.dropColumns('federation_joins', ['member_name', 'kicked']);
    await queryRunner.dropTable('federation_certificates');
  }
}
