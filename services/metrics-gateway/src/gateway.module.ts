import { descriptors, MetricsGatewayServiceService } from '#libs/contracts/metrics';
import { type Composition, followFiles, type ServiceContext } from '#libs/service';
import { openStore } from '#libs/store';
import { Pacer } from '#libs/service/pacer';
import { GatewayController } from './gateway.controller.js';
import { Gateway } from './gateway.js';
import { Instruments } from './instruments.js';
import { overviewPage } from './overview/page.js';
import { addMetricsPages } from './pages.js';
import { type Resolver, systemResolver } from './scraping/endpoints.js';
import { Scraper, type Surroundings } from './scraping/scraper.js';
import type { GatewaySettings } from './settings.js';
import { Catalog } from './targets/catalog.js';
import { schema } from './targets/stored-targets.js';

type Context = ServiceContext<GatewaySettings>;

async function followConfig(
  context: Context,
  file: string,
  catalog: Catalog,
  instruments: Instruments,
): Promise<void> {
  const { parseConfig } = await import('./targets/config-file.js');
  const flagNames = context.settings.target.map(({ name }) => name);
  await followFiles(context, {
    flags: '--config',
    paths: [file],
    parse: ([content = Buffer.alloc(0)]) => parseConfig(content, file, flagNames),
    use: (specs) => catalog.useFile(specs),
    onChecked: (isInUse) => instruments.configInUse.set(Number(isInUse)),
  });
}

export async function composeGateway(
  context: Context,
  resolve: Resolver = systemResolver,
): Promise<Composition> {
  const { settings, clock, logger } = context;
  const pacer = new Pacer();
  const instruments = new Instruments(context.registry);
  const surroundings: Surroundings = {
    defaults: {
      timeoutMs: settings.scrapeTimeout,
      limits: { bodySizeLimit: settings.bodySizeLimit, sampleLimit: settings.sampleLimit },
    },
    haproxy: settings,
    resolve,
    pacer,
    clock,
    logger,
    deadlines: new Set(),
    onReading: instruments.countReading,
  };
  context.onStop(() => surroundings.deadlines.forEach((deadline) => deadline.end()));

  const store = await openStore(context, schema);
  const catalog = new Catalog(
    settings.target,
    store,
    (spec, origin) => new Scraper(spec, origin, surroundings),
  );
  if (settings.config !== undefined) await followConfig(context, settings.config, catalog, instruments);
  const gateway = new Gateway(catalog, context.scrape, instruments, pacer, clock);
  context.route('/', overviewPage(catalog, gateway, clock));
  addMetricsPages(context.route, gateway);

  return {
    apis: [{ service: MetricsGatewayServiceService, descriptors }],
    controllers: [GatewayController],
    providers: [
      { provide: Catalog, useValue: catalog },
      { provide: Gateway, useValue: gateway },
    ],
  };
}
