import { Injectable, type OnModuleInit } from '@nestjs/common';
import { FleetError } from '#libs/service';
import { FileWatcher, InjectSettings } from '#libs/service/nest';
import { Clients } from '../neuvector/clients.js';
import { readMembership } from '../neuvector/membership.js';
import type { Settings } from '../settings.js';
import { compareStores, type Store } from './compare.js';
import { parseStoreList } from './store-list.js';

/** The stores that should be members of this primary's federation. */
@Injectable()
export class ExpectedStores implements OnModuleInit {
  /** Sorted. Undefined without EXPECTED_STORES_FILE. */
  ids: readonly string[] | undefined;

  constructor(
    @InjectSettings() private readonly settings: Settings,
    private readonly files: FileWatcher,
    private readonly clients: Clients,
  ) {}

  async onModuleInit(): Promise<void> {
    const file = this.settings.expectedStoresFile;
    if (file === undefined) return;
    await this.files.watch({
      flags: 'EXPECTED_STORES_FILE',
      paths: [file],
      parse: (contents) => contents.flatMap(parseStoreList),
      use: (ids) => (this.ids = ids),
    });
  }

  /** Asks the controller for its members, and compares them with the list. */
  async read(signal: AbortSignal): Promise<Store[]> {
    const { ids, clients } = this;
    if (ids)
      return compareStores(ids, await readMembership((path) => clients.exporter.get(path, { signal })));
    const message =
      'No stores are expected here. Ask the federation-join beside the primary, and start it with EXPECTED_STORES_FILE.';
    throw new FleetError('FAILED_PRECONDITION', 'NO_EXPECTED_STORES', message);
  }
}
