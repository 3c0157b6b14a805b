import { type MigrationInterface, type QueryRunner, TableColumn } from 'typeorm';
import { text } from './tables.js';

export class ServiceTemplates implements MigrationInterface {
  readonly name = 'ServiceTemplates0000000000006';

  async up(queryRunner: QueryRunner): Promise<void> {
    const columns = text('service_template').map((column) => new TableColumn(column));
    await queryRunner.addColumns('ports_pools', columns);
  }

  async down(queryRunner: QueryRunner): Promise<void> {
    await queryRunner.dropColumn('ports_pools', 'service_template');
  }
}
