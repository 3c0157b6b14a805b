import { Module } from '@nestjs/common';
import { CredentialFiles } from './credential-files.js';

@Module({ providers: [CredentialFiles], exports: [CredentialFiles] })
export class CredentialsModule {}
