// An agent's state as operators see it.
import { formatPortSpan } from '#libs/addresses';
import { PROTOCOLS } from '../../pools/pool.js';
import { type Agent, problemOf } from './agents.js';
import { NO_ADDRESS } from './description.js';

export const AGENT_STATES = ['serving', 'cordoned', 'draining', 'failing', 'stopped', 'lost'] as const;

/** An agent that was set up without UDP is not failing. */
export function stateOf({ absence, address, report, mode }: Agent): (typeof AGENT_STATES)[number] {
  if (absence) return absence.kind;
  return address === '' || PROTOCOLS.some((protocol) => report.problems[protocol] !== '') ? 'failing' : mode;
}

export function messageOf(agent: Agent): string {
  const { absence, stalePorts, failures, report } = agent;
  if (absence) {
    if (!stalePorts || absence.untilMs === null) return '';
    return `Ports that it may still forward go to no new holder until ${new Date(absence.untilMs).toISOString()}, or until it returns or is deleted.`;
  }
  const notes = PROTOCOLS.flatMap((protocol) => {
    const [problem, [held]] = [problemOf(agent, protocol), report.held[protocol]];
    if (problem !== '') return `No ${protocol}: ${problem}`;
    return held ? `It cannot have some ${protocol} ports, such as ${formatPortSpan(held)}.` : [];
  });
  if (agent.address === '') notes.unshift(`It has no address. ${NO_ADDRESS}`);
  const [failure] = failures.filter(({ protocol }) => problemOf(agent, protocol) === '');
  if (failure) notes.push(`Some slots fail: ${failure.message}`);
  return notes.join(' ');
}
