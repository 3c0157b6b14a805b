import { type MigrationInterface, type QueryRunner, TableColumn } from 'typeorm';
import { bigint, createTable, text } from './tables.js';

const ADDED_COLUMNS = {
  ports_pools: text('excluded_ports', 'quotas', 'proxy_protocol', 'service_template'),
  ports_slots: text('vacancy'),
  ports_bindings: [...text('other_addresses', 'closed_by', 'pod'), ...bigint('ttl_ms', 'revision')],
  ports_router_agents: [
    ...text('bind_address', 'network', 'node', 'mode', 'report', 'absence', 'stale_ports'),
    ...bigint('lease_ms'),
  ],
};

const ADDED_TABLES = {
  ports_vacated: [text('slots')],
  ports_uptime: [bigint('alive_at_ms', 'down_ms')],
  ports_journal: [text('runs'), bigint('resend_before', 'trimmed_through', 'history_from_ms')],
  ports_removals: [text('uid'), bigint('revision')],
  ports_history: [
    text('binding', 'uid', 'owner', 'pool', 'item', 'protocol', 'target_address'),
    bigint('port', 'last_port', 'from_ms', 'until_ms'),
  ],
};

export class SharedPools implements MigrationInterface {
  readonly name = 'SharedPools0000000000005';

  async up(queryRunner: QueryRunner): Promise<void> {
    for (const [table, columns] of Object.entries(ADDED_COLUMNS)) {
      await queryRunner.addColumns(
        table,
        columns.map((column) => new TableColumn(column)),
      );
    }
    for (const [table, columns] of Object.entries(ADDED_TABLES))
      await createTable(queryRunner, table, columns);
  }

  async down(queryRunner: QueryRunner): Promise<void> {
    for (const table of Object.keys(ADDED_TABLES)) await queryRunner.dropTable(table);
    for (const [table, columns] of Object.entries(ADDED_COLUMNS)) {
      await queryRunner.dropColumns(
        table,
        columns.map(({ name }) => name),
      );
    }
  }
}
