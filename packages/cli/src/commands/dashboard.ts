import { once } from 'node:events';
import type { Command } from 'commander';
import { integer, repeated } from '../flags.ts';
import { backendCommand, interruption, withSession } from '../session.ts';

interface DashboardFlags {
  port?: number;
  host?: string;
  token?: string;
  allowHost?: string[];
  readOnly?: boolean;
}

export function addDashboardCommand(program: Command): void {
  backendCommand(program, 'dashboard', 'serve a web page of the queues, their dead letters and the schedules')
    .option('--port <number>', 'port to listen on, or 0 for any free one (default: 4280)', integer(0))
    .option('--host <address>', 'address to listen on; any but loopback needs a token (default: 127.0.0.1)')
    .option('--token <token>', 'what visitors must give (default: ACKORD_DASHBOARD_TOKEN)')
    .option('--allow-host <name>', 'a further host name that it is reached by (repeatable)', repeated)
    .option('--read-only', 'offer no pause and no redrive')
    .action(({ port, host, token, allowHost, readOnly }: DashboardFlags, command: Command) =>
      withSession(command, async ({ client, queue, print }) => {
        const { serveDashboard } = await import('@ackord/dashboard');
        const secret = token ?? (process.env.ACKORD_DASHBOARD_TOKEN || undefined);
        const server = await serveDashboard(client, { port, host, token: secret, hosts: allowHost, readOnly, queue });
        const signal = interruption();
        print({ url: server.url }, () => `The dashboard is at ${server.url}`);
        await once(signal, 'abort');
        await server.close();
      }),
    );
}
