import { Module } from '@nestjs/common';
import { SETTINGS } from '#libs/service/nest';
import { EndpointIndex } from '../routes/endpoints.js';
import type { RouterSettings } from '../settings/settings.js';
import { ConfigBuilder } from './builder.js';
import { DataFolder } from './data-folder.js';
import { ConfigFolders } from './folders.js';
import { HaproxyProgram } from './haproxy-program.js';
import { readStatsLogin, STATS_LOGIN } from './stats-login.js';
import { Template } from './template.js';

const loadTemplate = ({ template }: RouterSettings): Promise<Template> => Template.load(template);

/** Renders HAProxy's configuration, writes it into the router's folder, and checks it. */
@Module({
  providers: [
    { provide: STATS_LOGIN, useFactory: readStatsLogin, inject: [SETTINGS] },
    { provide: Template, useFactory: loadTemplate, inject: [SETTINGS] },
    ConfigBuilder,
    ConfigFolders,
    DataFolder,
    EndpointIndex,
    HaproxyProgram,
  ],
  exports: [ConfigBuilder, ConfigFolders, DataFolder, EndpointIndex, HaproxyProgram, STATS_LOGIN],
})
export class ConfigModule {}
