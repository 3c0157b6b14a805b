import { Module } from '@nestjs/common';
import { Clients } from './clients.js';
import { Connection } from './connection.js';
import { ControllerTrust } from './controller-trust.js';

@Module({ providers: [ControllerTrust, Connection, Clients], exports: [ControllerTrust, Clients] })
export class NeuVectorModule {}
