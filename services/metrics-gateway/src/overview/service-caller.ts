import { Injectable } from '@nestjs/common';
import { Clock } from '#libs/async';
import { isUnimplemented } from '#libs/contracts/call-error';
import type { CallOptions, ConnectOptions } from '#libs/contracts/client';
import type { ServiceReply } from '#libs/overview';
import { Deadline } from '../scraping/deadline.js';
import { failureOf } from '../scraping/failures.js';
import { dial } from '../scraping/grpc-transport.js';
import { Scraper } from '../scraping/scraper.js';
import type { InstanceRequest } from '../scraping/transport.js';
import type { ActiveTarget } from '../targets/active-target.js';

export const CALL_TIMEOUT_MS = 3000;
/** Replicas give the same answer, so a few are enough to find one that works. */
const MAX_REPLICAS_ASKED = 5;

/** Calls another service's API at one of the gateway's targets, with that target's credentials. */
@Injectable()
export class ServiceCaller {
  constructor(
    private readonly scraper: Scraper,
    private readonly clock: Clock,
  ) {}

  /** Returns undefined if the target does not have that API. It never rejects. */
  async call<Client extends { close(): void }, Data>(
    target: ActiveTarget,
    connect: (address: string, options: ConnectOptions) => Client,
    read: (client: Client, options: CallOptions) => Promise<Data>,
  ): Promise<ServiceReply<Data> | undefined> {
    const source = target.spec.name;
    const deadline = new Deadline(this.clock, CALL_TIMEOUT_MS);
    const isDown = ({ endpoint }: InstanceRequest): number =>
      Number(target.statuses.some(({ instance, failure }) => instance === endpoint.instance && failure));
    try {
      const answers = (await this.scraper.requestsFor(target, deadline))
        .sort((a, b) => isDown(a) - isDown(b))
        .slice(0, MAX_REPLICAS_ASKED)
        .map(async (request) => read(await dial(connect, request), { signal: request.signal }));
      return { source, data: await deadline.race(Promise.any(answers)) };
    } catch (error) {
      const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
      if (errors.some(isUnimplemented)) return undefined;
      return { source, error: `No answer from ${source}: ${failureOf(errors[0]).message}` };
    } finally {
      deadline.end();
    }
  }
}
