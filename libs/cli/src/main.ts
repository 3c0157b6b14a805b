import { isProgramName, serve } from './launcher/serve.js';

const args = process.argv.slice(2);
const [command, program = ''] = args;

// A service has its own flags, and should not carry the client commands in its memory.
if (command === 'serve' && isProgramName(program)) await serve(program, args.slice(2));
else await (await import('./program.js')).runCli(args);
