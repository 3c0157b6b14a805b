import { Module } from '@nestjs/common';
import { NeuVectorModule } from '../neuvector/neuvector.module.js';
import { ExpectedStores } from './expected-stores.js';

@Module({ imports: [NeuVectorModule], providers: [ExpectedStores], exports: [ExpectedStores] })
export class StoresModule {}
