import { Module } from '@nestjs/common';
import { NeuVectorModule } from '../neuvector/neuvector.module.js';
import { StoresModule } from '../stores/stores.module.js';
import { Exporter } from './exporter.js';

@Module({ imports: [NeuVectorModule, StoresModule], providers: [Exporter] })
export class ExporterModule {}
