import { existsSync, readFileSync, statSync } from 'node:fs';
import path from 'node:path';
import { Injectable } from '@nestjs/common';
import { invalidSetting, Logger, messageOf, quote } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { decodeText, isText, NOT_TEXT } from '#libs/text';
import { invalidJoinSetting } from '../join/plan.js';
import { type Settings, settings as specs } from '../settings.js';

const MAX_FILE_BYTES = 64 * 1024;

const EXPORTER_KEYS = ['username', 'password', 'previousPassword', 'ctrlApiKey'] as const;
const JOIN_KEYS = [
  'joinUsername',
  'joinPassword',
  'joinPreviousPassword',
  'joinApiKey',
  'joinToken',
  'joinTokenUrl',
] as const;
type Key = (typeof EXPORTER_KEYS)[number] | (typeof JOIN_KEYS)[number];

const variableOf = (key: Key): string => specs[key].variables?.[0] ?? key;

/** The credential's own `…_FILE`, or else its file in CREDENTIALS_DIR. That folder need not hold every credential. */
function fileOf(settings: Settings, key: Key): string | undefined {
  const ownFiles: Partial<Record<Key, string | undefined>> = {
    password: settings.passwordFile,
    ctrlApiKey: settings.ctrlApiKeyFile,
    joinPassword: settings.joinPasswordFile,
    joinApiKey: settings.joinApiKeyFile,
    joinToken: settings.joinTokenFile,
  };
  if (ownFiles[key] !== undefined || settings.credentialsDir === undefined) return ownFiles[key];
  const file = path.join(settings.credentialsDir, variableOf(key));
  return existsSync(file) ? file : undefined;
}

/** Returns undefined for an empty file. No error repeats the file's text. */
function readCredential(file: string, key: Key, fromVariable: string | undefined): string | undefined {
  const stats = statSync(file);
  if (!stats.isFile()) throw new Error('it is not a regular file');
  if (stats.size > MAX_FILE_BYTES) throw new Error(`it is longer than ${MAX_FILE_BYTES} bytes`);
  const text = decodeText(readFileSync(file));
  if (!isText(text)) throw new Error(`it ${NOT_TEXT.replace(/\.$/, '')}`);
  if (text.trim() === '') return undefined;
  // Spaces around a credential are an editor's, unless the variable has them too.
  const isVerbatim = text === fromVariable && !/[\r\n]/.test(text);
  return specs[key].parse(isVerbatim ? text : text.trim()) as string;
}

/**
 * Gives the settings with the credentials that their files hold now. The files are read at each use, so a credential
 * is never sent after its file has changed.
 */
@Injectable()
export class CredentialFiles {
  /** The last good value of each credential that has a file. */
  private readonly values = new Map<Key, string | undefined>();
  private readonly problems = new Map<Key, string>();

  constructor(
    @InjectSettings() private readonly settings: Settings,
    private readonly logger: Logger,
  ) {
    const { credentialsDir } = settings;
    if (credentialsDir !== undefined && !existsSync(credentialsDir))
      logger.warn(`CREDENTIALS_DIR ${quote(credentialsDir)} does not exist, so the variables are used.`);
    this.current();
    const problem = this.whyNeverRead(EXPORTER_KEYS);
    if (problem) throw invalidSetting(problem);
  }

  current(): Settings {
    for (const key of [...EXPORTER_KEYS, ...JOIN_KEYS]) this.reload(key);
    return { ...this.settings, ...Object.fromEntries(this.values) };
  }

  /** Like `current`, but throws JOIN_SETTINGS_INVALID if one of the join's files has never been readable. */
  forJoin(): Settings {
    const current = this.current();
    const problem = this.whyNeverRead(JOIN_KEYS);
    if (problem) throw invalidJoinSetting(problem);
    return current;
  }

  private reload(key: Key): void {
    const { settings, values, problems } = this;
    const file = fileOf(settings, key);
    // A file is empty for a moment while it is rewritten. The default password would then use up a login.
    const isRequired = key === 'username' || key === 'password';
    if (file === undefined) {
      // A credential that is taken out of a Secret loses its file, but its variable stays until a restart.
      if (values.has(key) && !isRequired) values.set(key, undefined);
      problems.delete(key);
      return;
    }
    try {
      const value = readCredential(file, key, settings[key]);
      values.set(key, isRequired ? (value ?? values.get(key) ?? settings[key]) : value);
      problems.delete(key);
    } catch (error) {
      const problem = `Cannot read ${variableOf(key)} from ${quote(file)}: ${messageOf(error)}.`;
      if (values.has(key) && problem !== problems.get(key))
        this.logger.error(`${problem} Its last good value stays in use.`);
      problems.set(key, problem);
    }
  }

  private whyNeverRead(keys: readonly Key[]): string | undefined {
    const key = keys.find((each) => this.problems.has(each) && !this.values.has(each));
    return key && this.problems.get(key);
  }
}
