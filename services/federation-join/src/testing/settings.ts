import { readSettings } from '#libs/service';
import { joinSettings } from '../join/settings.js';
import { encodeToken } from '../join/token.js';

export const TOKEN = encodeToken({ host: 'primary.example.com', port: 11443 }, 'the-ticket');

const VALID_ENV = {
  ENABLE_FED_JOIN: 'true',
  PAAS_STORE_ID: 's1042b',
  JOIN_TOKEN: TOKEN,
  JOINT_REST_SERVER: 'store.example.com',
  JOINT_REST_PORT: '10443',
};

export function settingsWith(changes: Record<string, string | undefined> = {}) {
  return readSettings(joinSettings, [], { ...VALID_ENV, ...changes });
}
