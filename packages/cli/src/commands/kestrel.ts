import { isIPv6 } from 'node:net';
import { type Command, InvalidArgumentError } from 'commander';

interface KestrelFlags {
  port?: number;
  data?: string;
  host?: string;
  maxOpen?: number;
  adminPort?: number;
  config?: string;
}

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

/** Adds `ackord kestrel`, which runs the bundled server until a signal or a client's `shutdown` stops it. */
export function addKestrelCommand(program: Command): void {
  program
    .command('kestrel')
    .description('run a Kestrel-compatible queue server')
    .option('--port <number>', 'port to listen on, or 0 for any free one (default: 22133)', wholeNumber)
    .option('--data <folder>', 'folder of journals, created if missing')
    .option('--host <address>', 'address to listen on (default: 127.0.0.1)')
    .option('--max-open <number>', 'open reads per connection and queue (default: 100)', wholeNumber)
    .option('--admin-port <number>', 'serve /stats.json on this port (default: off)', wholeNumber)
    .option('--config <file>', 'JSON file of server, queue and alias settings')
    .addHelpText('after', '\nTo require a password, set ACKORD_KESTREL_PASSWORD, or "password" in the config file.')
    .action(async (flags: KestrelFlags, command: Command) => {
      if (flags.data === undefined && flags.config === undefined) {
        command.error("error: required option '--data <folder>' not specified");
      }
      await serve(flags).catch((error: Error) => command.error(`error: ${error.message}`));
    });
}

async function serve(flags: KestrelFlags): Promise<void> {
  const { startKestrelServer } = await import('@ackord/kestrel-server');
  const server = await startKestrelServer({ ...flags, password: process.env.ACKORD_KESTREL_PASSWORD });
  for (const signal of SIGNALS) process.once(signal, server.close);
  const host = isIPv6(server.host) ? `[${server.host}]` : server.host;
  console.log(`Listening on kestrel://${host}:${server.port}`);
  if (server.adminPort !== undefined) console.log(`Statistics at http://${host}:${server.adminPort}/stats.json`);
  await server.closed;
  for (const signal of SIGNALS) process.off(signal, server.close);
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}
