import type { MigrationInterface, QueryRunner } from 'typeorm';
import { createTable } from './tables.js';

export class InstallationIds implements MigrationInterface {
  readonly name = 'InstallationIds0000000000006';

  async up(queryRunner: QueryRunner): Promise<void> {
    await createTable(queryRunner, 'ports_installation_ids', []);
  }

  async down(queryRunner: QueryRunner): Promise<void> {
    await queryRunner.dropTable('ports_installation_ids');
  }
}
