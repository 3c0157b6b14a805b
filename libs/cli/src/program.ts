import { Command, CommanderError } from 'commander';
import { quote, VERSION } from '#libs/service';
import { addApply, addDelete } from './commands/apply.js';
import { addCompletion } from './commands/completion.js';
import { addGet } from './commands/get.js';
import { helpFooterOf } from './examples.js';
import { describeFailure } from './failure.js';
import { addJoin } from './federation/join.js';
import { addGlobalFlags } from './global-flags.js';
import { addDatabase } from './launcher/database.js';
import { addRouter } from './launcher/router.js';
import { PROGRAM_NAMES } from './launcher/serve.js';
import { addUp } from './launcher/up.js';
import { addAddTarget } from './metrics/add-target.js';
import { targets } from './metrics/targets.js';
import type { Streams } from './output/printer.js';
import { policyManifests } from './policy/detector.js';
import { addExplain } from './policy/explain.js';
import { POLICY_KINDS } from './policy/kinds.js';
import { addReconcile } from './policy/reconcile.js';
import { addRollout } from './policy/rollout.js';
import { adoption } from './ports/adoption.js';
import { bindings } from './ports/bindings.js';
import { addPortCommands } from './ports/commands.js';
import { history } from './ports/history.js';
import { poolManifests } from './ports/manifests.js';
import { pools } from './ports/pools.js';
import { addRouterModes, routers } from './ports/routers.js';
import { Session } from './session.js';
import { addCheck } from './status/check.js';
import { addStatus } from './status/status.js';
import { isUsageError, usageError } from './usage-error.js';

const KINDS = [pools, bindings, history, routers, adoption, ...POLICY_KINDS, targets];
const HANDLERS = [poolManifests, policyManifests];

function addServe(program: Command): void {
  // This command provides only the help and the error. main.ts starts a known service before Commander runs.
  program
    .command('serve')
    .description('run one service; "fleetport serve SERVICE --help" lists its flags')
    .argument('<service>', PROGRAM_NAMES.join(', '))
    .allowUnknownOption()
    .allowExcessArguments()
    .action((name: string) => {
      throw usageError(
        `Cannot serve ${quote(name)}. Write "fleetport serve SERVICE [flags]" with one of: ${PROGRAM_NAMES.join(', ')}.`,
      );
    });
}

export function buildProgram(streams: Streams): { program: Command; session: Session } {
  const program = new Command('fleetport')
    .description(
      'Port pools, safe propagation policies, NeuVector federation and one scrape, for fleets of clusters.',
    )
    .version(VERSION)
    .exitOverride()
    .addHelpText('afterAll', ({ command }) => helpFooterOf(command))
    .configureOutput({
      writeOut: (text) => streams.stdout.write(text),
      writeErr: (text) => streams.stderr.write(text),
    })
    .showHelpAfterError('Add --help for usage.');
  addGlobalFlags(program);
  const session = new Session(program, streams);
  addUp(program, session, HANDLERS);
  addServe(program);
  addApply(program, session, HANDLERS);
  addGet(program, session, KINDS);
  addDelete(program, session, HANDLERS, KINDS);
  for (const add of [addJoin, addPortCommands, addReconcile, addExplain, addRollout, addAddTarget])
    add(program, session);
  addStatus(program, session);
  addCheck(program, session);
  addDatabase(program, session);
  addRouter(program, session);
  for (const command of program.commands) if (command.name() === 'router') addRouterModes(command, session);
  addCompletion(program, session, KINDS);
  return { program, session };
}

/** Runs one command line, and returns its exit status: 1 for a failure, 2 for wrong usage. */
export async function execute(args: readonly string[], streams: Streams): Promise<number> {
  const { program, session } = buildProgram(streams);
  try {
    await program.parseAsync(args, { from: 'user' });
    return session.exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    session.printer.note(`error: ${describeFailure(error, session)}`);
    return isUsageError(error) ? 2 : 1;
  } finally {
    session.close();
  }
}
