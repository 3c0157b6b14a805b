import { randomBytes } from 'node:crypto';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { Clock, forEachYielding } from '#libs/async';
import { type CommitListener, Store, type Transaction, type View } from '#libs/store';
import { Draft } from '../../core/drafts/draft.js';
import type { Submission } from '../../core/manifests/submission.js';
import { apiKeyOf } from '../../core/model/facts.js';
import type { PutIntent } from '../../core/model/intent.js';
import { isDefinitionKind } from '../../core/model/refs.js';
import type { Rules } from '../../core/model/rules.js';
import { type Kind, kindsStoredIn, replicasPathsIn } from '../../core/objects/kinds.js';
import { type Hasher, hasherOf, readTemplate } from '../../core/objects/read-template.js';
import { type Backend, type ChangeOptions, type LeaderTerm, RULES } from '../backend.js';
import { hashKeys } from './hash-key.js';
import { updatePlacements } from './placements.js';

const KEY_ID = 'template-hash';

/** Keeps everything in the database. A call's draft is its transaction, so bindings are updated when the call returns. */
@Injectable()
export class DatabaseBackend implements Backend, OnModuleInit {
  readonly mode = 'database';
  private hash!: Hasher;

  constructor(
    private readonly store: Store,
    @Inject(RULES) readonly rules: Rules,
    private readonly clock: Clock,
  ) {}

  async onModuleInit(): Promise<void> {
    const fresh = { id: KEY_ID, secret: randomBytes(32).toString('base64') };
    const { secret } = await this.store.write((tx) => {
      const key = tx.get(hashKeys, KEY_ID) ?? fresh;
      tx.put(hashKeys, key);
      return key;
    });
    this.hash = hasherOf(Buffer.from(secret, 'base64'));
    // This changes nothing unless the feature gates or the skipped namespaces differ from those of the last run.
    await this.change((draft) => draft.decideAll());
  }

  kinds(): Promise<readonly Kind[]> {
    return this.read(kindsStoredIn);
  }

  hasSynced(): boolean {
    return true;
  }

  whyStalled(): undefined {
    return undefined;
  }

  read<T>(look: (view: View) => T): Promise<T> {
    return this.store.read(look);
  }

  peek<T>(look: (view: View) => T): Promise<T> {
    return this.store.peek(look);
  }

  subscribe(listener: CommitListener): () => void {
    return this.store.subscribe(listener);
  }

  async admit(submissions: readonly Submission[]): Promise<PutIntent[]> {
    const puts: PutIntent[] = [];
    const paths = await this.read(replicasPathsIn);
    // A CustomResourceDefinition counts for the objects that come with it, whatever their order.
    for (const submission of submissions.filter(({ ref }) => isDefinitionKind(ref))) {
      const put = putOf(submission, this.hash, paths);
      const facts = put.type === 'put-template' ? put.template.facts : null;
      if (facts?.type === 'definition')
        for (const [key, path] of Object.entries(facts.replicasPaths)) paths.set(key, path);
    }
    await forEachYielding(submissions, (submission) => puts.push(putOf(submission, this.hash, paths)));
    return puts;
  }

  change<T>(
    decide: (draft: Draft) => Promise<T>,
    { dryRun, term, signal, caller = '' }: ChangeOptions = {},
  ): Promise<T> {
    const decideOn = async (tx: Transaction): Promise<T> => {
      const draft = new Draft(tx, this.rules, { name: caller, nowMs: this.clock.nowMs() });
      const result = await decide(draft);
      if (!dryRun) await updatePlacements(tx, draft.before);
      return result;
    };
    return (term?.writer ?? this.store).write(decideOn, { dryRun, signal });
  }

  lead(term: LeaderTerm, alongside: (term: LeaderTerm) => Promise<void>): Promise<void> {
    return alongside(term);
  }
}

function putOf(submission: Submission, hash: Hasher, replicasPaths: ReadonlyMap<string, string>): PutIntent {
  if ('policy' in submission) return { type: 'put-policy', manifest: submission.policy };
  const { ref, object } = submission;
  const template = readTemplate(ref, object, { hash, replicasPath: replicasPaths.get(apiKeyOf(ref)) });
  const facts = submission.facts ?? template.facts;
  return { type: 'put-template', template: { ...template, facts, deleting: false }, object };
}
