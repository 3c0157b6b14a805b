import { readSettings } from '#libs/service';
import { checkRoute } from '../routes/check-route.js';
import { routerSettings } from '../settings/settings.js';

export const settingsWith = (env = {}, args = []) => readSettings(routerSettings, args, env);

export function anInput(spec = {}, metadata = {}) {
  const usual = { namespace: 'shop', name: 'web', uid: '1', createdMs: 0, labels: {}, annotations: {} };
  return { ...usual, ...metadata, spec: { host: 'web.test', to: { name: 'web' }, ...spec } };
}

const PERMISSIVE = settingsWith({ ROUTER_ALLOW_WILDCARD_ROUTES: 'true' }, ['--allow-unverified-reencrypt']);

export function aCheckedRoute(spec = {}, metadata = {}) {
  const checked = checkRoute(anInput(spec, metadata), {}, PERMISSIVE);
  if ('verdict' in checked) throw new Error(checked.verdict.message);
  return checked.route;
}
