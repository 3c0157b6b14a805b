// By their own paths: typeorm's index takes half as long again to load, and no health check is answered meanwhile.
export { DataSource } from 'typeorm/data-source/DataSource.js';
export { AbstractLogger } from 'typeorm/logger/AbstractLogger.js';
export { MigrationExecutor } from 'typeorm/migration/MigrationExecutor.js';
export { Table } from 'typeorm/schema-builder/table/Table.js';
