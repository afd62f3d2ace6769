import { type Client, describeError, type Finding, UsageError } from '@ackord/core';
import type { Command } from 'commander';
import { EXIT, table, toJson } from '../output.ts';
import { backendCommand, type CommonFlags, withSession } from '../session.ts';

export function addDoctorCommand(program: Command): void {
  backendCommand(program, 'doctor', "check the connection and the store's settings")
    .addHelpText('after', '\nExits with 1 if a check finds an error. Warnings do not fail it.')
    .action(async (_flags: unknown, command: Command) => {
      const findings: Finding[] = [];
      let facts: Partial<Pick<Client, 'backend' | 'capabilities'>> = {};
      try {
        await withSession(command, async ({ client }) => {
          facts = { backend: client.backend, capabilities: client.capabilities };
          findings.push(await checkConnection(client), ...(await client.diagnose()), listCapabilities(client));
        });
      } catch (error) {
        if (error instanceof UsageError) throw error;
        findings.push({ check: 'connection', level: 'error', message: describeError(error) });
      }
      const ok = findings.every(({ level }) => level !== 'error');
      const rows = findings.map(({ check, level, message }) => [check, level, message]);
      const { json } = command.optsWithGlobals<CommonFlags>();
      console.log(json ? toJson({ ok, ...facts, findings }) : table(['CHECK', 'RESULT', 'DETAIL'], rows));
      if (!ok) process.exitCode = EXIT.failed;
    });
}

async function checkConnection(client: Client): Promise<Finding> {
  const startedAt = performance.now();
  const { error } = (await client.health()).store;
  if (error) throw error;
  const message = `${client.backend} answered in ${(performance.now() - startedAt).toFixed(1)} ms`;
  return { check: 'connection', level: 'ok', message };
}

function listCapabilities({ capabilities }: Client): Finding {
  const names = (wanted: boolean) =>
    Object.entries(capabilities).flatMap(([name, has]) => (has === wanted ? name : []));
  return {
    check: 'capabilities',
    level: 'ok',
    message: `has ${names(true).join(', ')}; lacks ${names(false).join(', ')}`,
  };
}
