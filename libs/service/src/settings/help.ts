import { flagOf, type Setting, type SettingSpecs, variablesOf } from './setting.js';

export function usageOf(key: string, spec: Setting<unknown>): string {
  const value = spec.kind === 'toggle' ? '' : ` ${spec.placeholder ?? 'VALUE'}`;
  return `${spec.short ? `-${spec.short}, ` : ''}--${flagOf(key, spec)}${value}`;
}

export function helpFor(name: string, summary: string, specs: SettingSpecs): string {
  const flags = Object.entries(specs).map(([key, spec]) => {
    const notes = [
      spec.kind === 'repeated' ? ' May be repeated.' : '',
      spec.default === undefined ? '' : ` Default: ${spec.default}.`,
    ];
    const heading = `${usageOf(key, spec)}  [${variablesOf(key, spec).join(', ')}]`;
    return `  ${heading}\n      ${spec.description}${notes.join('')}\n`;
  });
  return `Usage: fleetport serve ${name} [flags]\n\n${summary}\n\nFlags, each with its variable. A flag beats a variable:\n${flags.join('')}`;
}
