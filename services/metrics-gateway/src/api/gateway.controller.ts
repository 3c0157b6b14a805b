import {
  type ApplyTargetRequest,
  type DeleteTargetRequest,
  type DeleteTargetResponse,
  descriptors,
  type FederateRequest,
  type FederateResponse,
  type GetTargetRequest,
  type ListTargetsRequest,
  type ListTargetsResponse,
  MetricsGatewayServiceService,
  type Target,
} from '#libs/contracts/metrics';
import { MIB, pageOf } from '#libs/service';
import { Access, GrpcController, LargeRequest, type RpcCall } from '#libs/service/nest';
import { negotiate } from '../exposition/formats.js';
import { PageBuilder } from '../merge/page-builder.js';
import { parseVia } from '../scraping/requester.js';
import { Scraper } from '../scraping/scraper.js';
import { parseSelectors } from '../merge/selector.js';
import { TargetCatalog, targetNamed } from '../targets/target-catalog.js';
import { messageOfTarget, specOf } from '../targets/messages.js';

@GrpcController(MetricsGatewayServiceService, descriptors)
export class GatewayController {
  constructor(
    private readonly catalog: TargetCatalog,
    private readonly scraper: Scraper,
    private readonly pages: PageBuilder,
  ) {}

  @Access('read')
  async listTargets(request: ListTargetsRequest): Promise<ListTargetsResponse> {
    const byName = (await this.catalog.latest()).sort((a, b) => (a.spec.name < b.spec.name ? -1 : 1));
    const { items, nextPageToken } = pageOf(request, {
      scope: 'targets',
      after: (key = '') => byName.filter(({ spec }) => spec.name > key),
      keyOf: ({ spec }) => spec.name,
    });
    if (request.refresh) await this.scraper.refresh(items);
    return { targets: items.map(messageOfTarget), nextPageToken };
  }

  @Access('read')
  async getTarget({ name, refresh }: GetTargetRequest): Promise<Target> {
    const target = targetNamed(name.trim(), await this.catalog.latest());
    if (refresh) await this.scraper.refresh([target]);
    return messageOfTarget(target);
  }

  @Access('write')
  // A target may carry a whole bundle of authorities.
  @LargeRequest(MIB)
  async applyTarget({ target, dryRun }: ApplyTargetRequest, { signal }: RpcCall): Promise<Target> {
    const spec = specOf(target);
    await this.catalog.apply(spec, { dryRun, signal });
    return messageOfTarget({ spec, origin: 'api', statuses: [] });
  }

  @Access('write')
  async deleteTarget(
    { name, dryRun }: DeleteTargetRequest,
    { signal }: RpcCall,
  ): Promise<DeleteTargetResponse> {
    return { deleted: await this.catalog.delete(name.trim(), { dryRun, signal }) };
  }

  @Access('read')
  @LargeRequest(MIB)
  async *federate(request: FederateRequest, call: RpcCall): AsyncGenerator<FederateResponse> {
    const { match, accept, userAgent, via, targetsOnly } = request;
    const output = negotiate(accept, userAgent);
    const selectors = match.length > 0 ? await parseSelectors(match) : undefined;
    const chunks = await this.pages.mergedPage({
      output,
      via: parseVia(via),
      selectors,
      targetsOnly,
      timeoutMs: call.timeoutMs,
      signal: call.signal,
    });
    let { contentType } = output;
    for await (const data of chunks) {
      yield { contentType, data: Buffer.from(data) };
      contentType = '';
    }
    if (contentType !== '') yield { contentType, data: Buffer.alloc(0) };
  }
}
