import fs from 'node:fs';
import path from 'node:path';
import { PROJECT_ROOT } from './find-tool.js';

export const DOCKERFILE = fs.readFileSync(path.join(PROJECT_ROOT, 'deploy/Dockerfile'), 'utf8');

const stages = DOCKERFILE.split(/^FROM /m).slice(1);
const nameOf = (stage: string) => / AS (\S+)/.exec(stage)[1];

/** The instructions of a stage, after those of the stages that it starts from. */
export function instructionsOf(name: string): string {
  const stage = stages.find((text) => nameOf(text) === name);
  return stage ? instructionsOf(stage.split(' ')[0]) + stage : '';
}

/** The stages that are images. */
export const TARGETS = stages.filter((stage) => /^ENTRYPOINT /m.test(stage)).map(nameOf);

export const entryPointOf = (target: string): string[] =>
  JSON.parse(/^ENTRYPOINT (.*)/m.exec(instructionsOf(target))[1]);
