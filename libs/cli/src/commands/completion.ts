import { Argument, type Command, type Option } from 'commander';
import { flagOf, settingSpecsOf } from '#libs/service';
import { definitionOf, isProgramName, PROGRAM_NAMES } from '../launcher/serve.js';
import { FORMATS } from '../output/printer.js';
import type { Session } from '../session.js';
import type { ResourceKind } from './get.js';

// Each script asks this program for the candidates, and falls back on file names when there are none.
const SCRIPTS = {
  bash: `_fleetport() {
  local IFS=$'\\n'
  COMPREPLY=($(fleetport __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _fleetport fleetport
`,
  zsh: `_fleetport() {
  local -a candidates
  candidates=(\${(f)"$(fleetport __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#candidates} )); then compadd -a candidates; else _files; fi
}
compdef _fleetport fleetport
`,
  fish: `function __fleetport_complete
  set -l current (commandline -ct)
  fleetport __complete -- (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c fleetport -a '(__fleetport_complete)'
`,
};

const HELP = `
Examples:
  source <(fleetport completion bash)
  fleetport completion fish | source`;

function optionsOf(command: Command): Option[] {
  const inherited = command.parent ? optionsOf(command.parent).filter(({ long }) => long !== '--help') : [];
  return [...command.createHelp().visibleOptions(command), ...inherited];
}

async function serveCandidates([service]: readonly string[]): Promise<readonly string[]> {
  if (service === undefined) return PROGRAM_NAMES;
  if (!isProgramName(service)) return [];
  const specs = settingSpecsOf(await definitionOf(service));
  return Object.entries(specs).map(([key, spec]) => `--${flagOf(key, spec)}`);
}

/** The words that may come next. `partial`, the word being typed, only decides between flags and arguments. */
function candidatesAfter(
  program: Command,
  words: readonly string[],
  partial: string,
  kinds: readonly ResourceKind[],
): readonly string[] {
  let command = program;
  let argumentCount = 0;
  let pendingOption: Option | undefined;
  for (const word of words) {
    const child = command.commands.find((candidate) => candidate.name() === word);
    if (pendingOption) pendingOption = undefined;
    else if (word.startsWith('-'))
      pendingOption = optionsOf(command).find(
        ({ required, short, long }) => required && [short, long].includes(word),
      );
    else if (child) command = child;
    else argumentCount++;
  }
  if (pendingOption) return pendingOption.long === '--output' ? FORMATS : (pendingOption.argChoices ?? []);
  if (partial.startsWith('-')) return optionsOf(command).flatMap(({ long }) => long ?? []);
  const next = command.registeredArguments[argumentCount];
  const takesKind = next?.name() === 'kind' && ['get', 'delete'].includes(command.name());
  if (takesKind) return kinds.filter((kind) => command.name() in kind).flatMap(({ names }) => names[0] ?? []);
  const subcommands = command.createHelp().visibleCommands(command);
  return next?.argChoices ?? subcommands.map((child) => child.name());
}

export function addCompletion(program: Command, { streams }: Session, kinds: readonly ResourceKind[]): void {
  program
    .command('completion')
    .description('print the script that completes commands and flags in a shell')
    .addArgument(new Argument('<shell>', 'the shell').choices(Object.keys(SCRIPTS)))
    .addHelpText('after', HELP)
    .action((shell: keyof typeof SCRIPTS) => void streams.stdout.write(SCRIPTS[shell]));

  program
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action(async (typed: string[]) => {
      const [words, partial = ''] = [typed.slice(0, -1), typed.at(-1)];
      const candidates =
        words[0] === 'serve'
          ? await serveCandidates(words.slice(1))
          : candidatesAfter(program, words, partial, kinds);
      for (const candidate of candidates)
        if (candidate.startsWith(partial)) streams.stdout.write(`${candidate}\n`);
    });
}
