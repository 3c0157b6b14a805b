import type { Description, PortRange } from '../driver.js';
import { groupBy } from './batches.js';
import { isLasting } from './errors.js';

export interface Asked {
  readonly id: string;
  readonly ranges: readonly PortRange[];
}

/** Describes region by region, so that trouble in one keeps no other from being used. */
export async function describeByRegion(
  asked: readonly Asked[],
  regionOf: (id: string) => string,
  describeRegion: (region: string, asked: readonly Asked[]) => Promise<Map<string, Description>>,
): Promise<Map<string, Description>> {
  const answers = new Map<string, Description>();
  const failures: unknown[] = [];
  const regions = [...groupBy(asked, ({ id }) => regionOf(id))].map(async ([region, group]) => {
    try {
      for (const [id, description] of await describeRegion(region, group)) answers.set(id, description);
    } catch (error) {
      if (isLasting(error)) for (const { id } of group) answers.set(id, { problem: error.message });
      else failures.push(error);
    }
  });
  await Promise.all(regions);
  if (answers.size === 0 && failures.length > 0) throw failures[0];
  return answers;
}

/** Describes one by one. Permissions can differ by load balancer, so a lasting failure counts only for its own. */
export async function describeEach(
  asked: readonly Asked[],
  describeOne: (one: Asked) => Promise<Description>,
): Promise<Map<string, Description>> {
  const answers = new Map<string, Description>();
  for (const one of asked) {
    try {
      answers.set(one.id, await describeOne(one));
    } catch (error) {
      if (!isLasting(error)) throw error;
      answers.set(one.id, { problem: error.message });
    }
  }
  return answers;
}

export function allWithProblem(asked: readonly Asked[], problem: string): Map<string, Description> {
  return new Map(asked.map(({ id }) => [id, { problem }]));
}
